/* The rules that follow engine.fish. */
#include "base/text.h"
#include "manual/completion.h"

#define SPECIAL_IN_QUOTES "\\'"

static const char *const sources[] = {
    [OFFER_NOTHING] = "-f",
    [OFFER_WORDS] = "-f",
    [OFFER_FILES] = "-F",
    [OFFER_DIRECTORIES] = "-f -a '(__fish_complete_directories)'",
    [OFFER_PIDS] = "-f -a '(__fish_complete_pids)'",
    [OFFER_PROGRAM] = "-f -a '(__jitbeacon_complete_program)'",
};

static void end_rule(FILE *out, const char *meaning)
{
    if (meaning) {
        fputs(" -d '", out);
        write_escaped(out, meaning, SPECIAL_IN_QUOTES);
        fputc('\'', out);
    }
    fputc('\n', out);
}

/* `rule` says where the offer holds. */
static void write_offer(FILE *out, const char *rule, const struct offer *offer, const char *meaning)
{
    fprintf(out, "complete -c jitbeacon %s %s", rule, sources[offer->kind]);
    end_rule(out, meaning);
    VEC_FOR (word, offer->words) {
        fprintf(out, "complete -c jitbeacon %s -f -a '%.*s", rule, (int)word->text.length,
                word->text.text);
        /* Fish expands this text once more, and takes what follows a tab as the meaning. */
        AUTO(free) char *quoted = text_shell_word(word->meaning ? word->meaning : "");
        fputs("\\\\t", out);
        write_escaped(out, quoted, SPECIAL_IN_QUOTES);
        fputc('\'', out);
        end_rule(out, meaning);
    }
}

static void write_option(FILE *out, const struct subcommand *command,
                         const struct option_spec *option)
{
    char letter[] = {' ', '-', 's', ' ', option->letter, '\0'};
    AUTO(free)
    char *rule = xformat(
        "-n '__jitbeacon_is%s %s' -l %s%s%s", command->runs_program ? "_before_program" : "",
        command->name, option->name, option->letter ? letter : "", option->value_name ? " -r" : "");
    CLEANUP(offer_free) struct offer offer = {0};
    if (option->value_name) {
        offer = offer_for_value(command, option);
        fprintf(out, "set -a __jitbeacon_valued_%s --%s", command->name, option->name);
        if (option->letter)
            fprintf(out, " -%c", option->letter);
        fputc('\n', out);
    }
    write_offer(out, rule, &offer, option->help);
}

static void write_command(FILE *out, const struct subcommand *command)
{
    fprintf(out, "\nset -g __jitbeacon_valued_%s\n", command->name);
    AUTO(vec) option_list options = offered_options(command);
    VEC_FOR (option, options)
        write_option(out, command, *option);
    CLEANUP(offer_free) struct offer operands = offer_for_operands(command);
    AUTO(free)
    char *rule =
        xformat("-n '__jitbeacon_is %s%s'", command->name,
                operands.kind == OFFER_WORDS ? "; and not __jitbeacon_operands >/dev/null" : "");
    write_offer(out, rule, &operands, NULL);
}

void write_fish_completion(void)
{
    CLEANUP(manual_close) FILE *out = manual_create("shells/jitbeacon.fish");
    manual_copy(out, "src/manual/engine.fish");
    CLEANUP(offer_free) struct offer names = offer_of_commands();
    write_offer(out, "-n __jitbeacon_is", &names, NULL);
    for (const struct subcommand *const *command = commands; *command; command++)
        write_command(out, *command);
}
