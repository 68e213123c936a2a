/* The tables that engine.bash reads. */
#include "manual/completion.h"

static const char *const kinds[] = {
    [OFFER_NOTHING] = "nothing",         [OFFER_WORDS] = "words", [OFFER_FILES] = "files",
    [OFFER_DIRECTORIES] = "directories", [OFFER_PIDS] = "pids",   [OFFER_PROGRAM] = "program",
};

static void write_offer(FILE *out, const char *command, const char *place,
                        const struct offer *offer)
{
    fprintf(out, "    ['%s %s']='%s", command, place, kinds[offer->kind]);
    VEC_FOR (word, offer->words)
        fprintf(out, " %.*s", (int)word->text.length, word->text.text);
    fputs("'\n", out);
}

static void write_command(FILE *out, const struct subcommand *command)
{
    CLEANUP(offer_free) struct offer operands = offer_for_operands(command);
    write_offer(out, command->name, "operand", &operands);
    AUTO(vec) option_list options = offered_options(command);
    fprintf(out, "    ['%s option']='words", command->name);
    VEC_FOR (option, options)
        fprintf(out, " --%s", (*option)->name);
    fputs("'\n", out);
    VEC_FOR (option, options) {
        if (!(*option)->value_name)
            continue;
        CLEANUP(offer_free) struct offer offer = offer_for_value(command, *option);
        AUTO(free) char *name = xformat("--%s", (*option)->name);
        write_offer(out, command->name, name, &offer);
        if ((*option)->letter)
            write_offer(out, command->name, (char[]){'-', (*option)->letter, '\0'}, &offer);
    }
}

void write_bash_completion(void)
{
    CLEANUP(manual_close) FILE *out = manual_create("shells/jitbeacon.bash");
    manual_copy(out, "src/manual/engine.bash");
    fputs("\n_jitbeacon_offers=(\n", out);
    CLEANUP(offer_free) struct offer names = offer_of_commands();
    write_offer(out, "jitbeacon", "operand", &names);
    fputs("    ['jitbeacon option']='words --help --version'\n", out);
    for (const struct subcommand *const *command = commands; *command; command++)
        write_command(out, *command);
    fputs(")\n", out);
}
