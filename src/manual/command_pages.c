/* jitbeacon(1), and a page for each command. They say what --help says. */
#include "manual/manual.h"
#include "manual/roff.h"

static void write_option(FILE *out, const struct option_spec *option)
{
    fputs(".TP\n", out);
    if (option->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", out);
    roff_escape(out, option->name);
    if (option->value_name) {
        fputs(" \\fI", out);
        roff_escape(out, option->value_name);
    }
    AUTO(free) char *meaning = option_meaning(option);
    roff(out, "\\fR\n", "%s", meaning);
}

static void write_glossary(FILE *out, const struct glossary *glossary)
{
    roff(out, ".SS ", "%s", glossary->heading);
    struct term term;
    for (size_t i = 0; (term = glossary->term_at(i)).form; i++) {
        roff(out, ".TP\n.B ", "%s", term.form);
        roff(out, "", "%s", term.meaning);
    }
}

static void write_examples(FILE *out, const struct example *example)
{
    fputs(".SH EXAMPLES\n", out);
    for (; example->arguments; example++) {
        roff(out, ".TP\n.B ", "jitbeacon %s", example->arguments);
        roff(out, "", "%s", example->meaning);
    }
}

static void write_command_page(const struct subcommand *command)
{
    AUTO(free) char *name = xformat("jitbeacon-%s", command->name);
    CLEANUP(manual_close) FILE *out = manual_create("man/man1/%s.1", name);
    roff_begin(out, name, 1, command->summary);
    roff(out, ".SH SYNOPSIS\n.B ", "jitbeacon %s", command->name);
    roff(out, "", "%s", command->operands);
    roff(out, ".SH DESCRIPTION\n", "%s", command->description);
    fputs(".SH OPTIONS\n", out);
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (option->help)
            write_option(out, option);
    }
    write_option(out, &help_option);
    if (command->glossary.heading)
        write_glossary(out, &command->glossary);
    write_examples(out, command->examples);
    fputs(".SH SEE ALSO\n.BR jitbeacon (1)\n", out);
}

static void write_overview_page(void)
{
    CLEANUP(manual_close) FILE *out = manual_create("man/man1/jitbeacon.1");
    roff_begin(out, "jitbeacon", 1, "See inside any JIT");
    roff(out, ".SH SYNOPSIS\n.B jitbeacon\n", "COMMAND [OPTIONS]");
    roff(out, ".SH DESCRIPTION\n", OVERVIEW);
    fputs(".SH COMMANDS\n", out);
    for (const struct subcommand *const *command = commands; *command; command++) {
        roff(out, ".TP\n.BR ", "jitbeacon-%s (1)", (*command)->name);
        roff(out, "", "%s", (*command)->summary);
    }
    write_examples(out, overview_examples);
    manual_copy(out, "src/manual/jitbeacon.1.in");
}

void write_command_pages(void)
{
    for (const struct subcommand *const *command = commands; *command; command++)
        write_command_page(*command);
    write_overview_page();
}
