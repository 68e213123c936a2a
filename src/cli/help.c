#include "cli/help.h"

#include "cli/values.h"

#include <string.h>

enum { TEXT_WIDTH = 80, OPTION_COLUMN = 26, COMMAND_COLUMN = 13 };

const struct example overview_examples[] = {
    {"record -- node app.js", "Profile a program into " DEFAULT_PROFILE},
    {"report", "See where its time went"},
    {"help report", "See a command's options, with examples"},
    {"--version", "Print the version"},
    {0},
};

const struct option_spec help_option = {"help", 'h', .help = "Print this help"};

/* Help is prose, so it is wrapped in a file too, and long lines would be hard to read. */
static struct terminal page_of(FILE *stream, int fd)
{
    struct terminal page = terminal_of(stream, fd);
    page.width = page.width ? MIN(page.width, TEXT_WIDTH) : TEXT_WIDTH;
    return page;
}

static void print_help_heading(const struct terminal *out, const char *heading)
{
    fputc('\n', out->stream);
    terminal_paragraph(out, STYLE_BOLD, 0, "%s:", heading);
}

static void print_row(const struct terminal *out, int column, const char *term, const char *meaning)
{
    if ((int)strlen(term) > column - 3)
        fprintf(out->stream, "  %s\n%*s", term, column, "");
    else
        fprintf(out->stream, "  %-*s ", column - 3, term);
    terminal_paragraph(out, STYLE_PLAIN, (size_t)column, "%s", meaning);
}

char *option_meaning(const struct option_spec *option)
{
    if (!option->choices)
        return xstrdup(option->help);
    AUTO(free) char *choices = choices_in_words(option->choices);
    if (option->has_no_default)
        return xformat("%s: %s", option->help, choices);
    return xformat("%s: %s (default %s)", option->help, choices, option->choices[0]);
}

static void print_option(const struct terminal *out, const struct option_spec *option)
{
    char letter[] = {'-', option->letter, ',', '\0'};
    AUTO(free)
    char *term = xformat("%3s --%s %s", option->letter ? letter : "", option->name,
                         option->value_name ? option->value_name : "");
    AUTO(free) char *meaning = option_meaning(option);
    print_row(out, OPTION_COLUMN, term, meaning);
}

static void print_glossary(const struct terminal *out, const struct glossary *glossary)
{
    print_help_heading(out, glossary->heading);
    struct term term;
    for (size_t i = 0; (term = glossary->term_at(i)).form; i++)
        print_row(out, OPTION_COLUMN, term.form, term.meaning);
}

static void print_examples(const struct terminal *out, const struct example *examples)
{
    print_help_heading(out, "Examples");
    for (; examples->arguments; examples++) {
        fprintf(out->stream, "  jitbeacon %s\n      ", examples->arguments);
        terminal_paragraph(out, STYLE_FAINT, 6, "%s", examples->meaning);
    }
}

void print_overview(FILE *stream, int fd)
{
    struct terminal out = page_of(stream, fd);
    terminal_put(&out, STYLE_BOLD, "Usage:");
    fputs(" jitbeacon COMMAND [OPTIONS]\n\n", stream);
    terminal_paragraph(&out, STYLE_PLAIN, 0, OVERVIEW);
    print_help_heading(&out, "Commands");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_row(&out, COMMAND_COLUMN, (*command)->name, (*command)->summary);
    print_examples(&out, overview_examples);
}

void print_command_help(const struct subcommand *command, FILE *stream)
{
    struct terminal out = page_of(stream, STDOUT_FILENO);
    terminal_put(&out, STYLE_BOLD, "Usage:");
    fprintf(stream, " jitbeacon %s %s\n\n", command->name, command->operands);
    terminal_paragraph(&out, STYLE_PLAIN, 0, "%s", command->description);
    print_help_heading(&out, "Options");
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (option->help)
            print_option(&out, option);
    }
    print_option(&out, &help_option);
    if (command->glossary.heading)
        print_glossary(&out, &command->glossary);
    print_examples(&out, command->examples);
}
