#include "manual/completion.h"

option_list offered_options(const struct subcommand *command)
{
    option_list options = {0};
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (option->help)
            VEC_PUSH(options, option);
    }
    VEC_PUSH(options, &help_option);
    return options;
}

static void add_word(struct offer *offer, const char *form, const char *meaning)
{
    offer->kind = OFFER_WORDS;
    VEC_PUSH(offer->words, (struct word){{form, strcspn(form, " ")}, meaning});
}

static struct offer offer_of_glossary(const struct glossary *glossary)
{
    struct offer offer = {0};
    struct term term;
    for (size_t i = 0; (term = glossary->term_at(i)).form; i++)
        add_word(&offer, term.form, term.meaning);
    return offer;
}

struct offer offer_of_commands(void)
{
    struct offer offer = {0};
    for (const struct subcommand *const *command = commands; *command; command++)
        add_word(&offer, (*command)->name, (*command)->summary);
    return offer;
}

static bool is_glossed(const struct subcommand *command, const char *text)
{
    return command->glossary.heading && strstr(text, command->glossary.placeholder);
}

struct offer offer_for_value(const struct subcommand *command, const struct option_spec *option)
{
    const char *name = option->value_name;
    if (is_glossed(command, name))
        return offer_of_glossary(&command->glossary);
    struct offer offer = {0};
    const char *const *words = option->choices ? option->choices : option->words;
    for (; words && *words; words++)
        add_word(&offer, *words, NULL);
    if (ends_with(name, "|all"))
        add_word(&offer, "all", NULL);
    else if (starts_with(name, "FILE") || starts_with(name, "OUT"))
        offer.kind = OFFER_FILES;
    else if (strcmp(name, "DIR") == 0)
        offer.kind = OFFER_DIRECTORIES;
    else if (strcmp(name, "PID") == 0)
        offer.kind = OFFER_PIDS;
    return offer;
}

struct offer offer_for_operands(const struct subcommand *command)
{
    if (command->runs_program)
        return (struct offer){.kind = OFFER_PROGRAM};
    if (command == &help_command)
        return offer_of_commands();
    /* Where the usage starts with an option, that gives the input, and no operand is a file. */
    if (command->operands[0] != '-')
        return (struct offer){.kind = command->max_operands ? OFFER_FILES : OFFER_NOTHING};
    return is_glossed(command, command->operands) ? offer_of_glossary(&command->glossary)
                                                  : (struct offer){0};
}

void write_escaped(FILE *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            fputc('\\', out);
        fputc(*text, out);
    }
}
