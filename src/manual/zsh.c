/* One call of _arguments for each command. Its specifications are in double quotes. */
#include "manual/completion.h"

static const char *const actions[] = {
    [OFFER_NOTHING] = " ",  [OFFER_FILES] = "_files",    [OFFER_DIRECTORIES] = "_files -/",
    [OFFER_PIDS] = "_pids", [OFFER_PROGRAM] = "_normal",
};

/* The quotes take one layer of backslashes off, and _arguments the other. */
static void write_text(FILE *out, const char *text, const char *special_to_arguments)
{
    for (; *text; text++) {
        if (strchr(special_to_arguments, *text))
            fputs("\\\\", out);
        write_escaped(out, (char[]){*text, '\0'}, "\\\"$`");
    }
}

static void write_action(FILE *out, const struct offer *offer)
{
    if (offer->kind != OFFER_WORDS) {
        fputs(actions[offer->kind], out);
        return;
    }
    bool has_meanings = offer->words.items[0].meaning;
    fputs(has_meanings ? "((" : "(", out);
    VEC_FOR (word, offer->words) {
        fprintf(out, " %.*s", (int)word->text.length, word->text.text);
        if (has_meanings) {
            fputs("\\\\:", out);
            write_text(out, word->meaning, " \\\"$`'()[]{}<>*?;&|#~^=:");
        }
    }
    fputs(has_meanings ? "))" : ")", out);
}

static void write_option(FILE *out, const struct subcommand *command,
                         const struct option_spec *option)
{
    const char *joined = option->value_name ? "=" : "";
    if (option->letter)
        fprintf(out, " \\\n        '(-%c --%s)'{-%c%s,--%s%s}\"[", option->letter, option->name,
                option->letter, option->value_name ? "+" : "", option->name, joined);
    else
        fprintf(out, " \\\n        \"--%s%s[", option->name, joined);
    write_text(out, option->help, "\\[]:");
    fputc(']', out);
    if (option->value_name) {
        fputc(':', out);
        write_text(out, option->value_name, ":");
        fputc(':', out);
        CLEANUP(offer_free) struct offer offer = offer_for_value(command, option);
        write_action(out, &offer);
    }
    fputc('"', out);
}

static void write_command(FILE *out, const struct subcommand *command)
{
    fprintf(out, "%s)\n    _arguments -s -S%s", command->name,
            command->runs_program ? " -A '-*'" : "");
    AUTO(vec) option_list options = offered_options(command);
    VEC_FOR (option, options)
        write_option(out, command, *option);
    CLEANUP(offer_free) struct offer operands = offer_for_operands(command);
    fprintf(out, " \\\n        \"%s:operand:",
            operands.kind == OFFER_PROGRAM ? "*::"
            : operands.kind == OFFER_FILES ? "*"
                                           : "1");
    write_action(out, &operands);
    fputs(operands.kind == OFFER_WORDS ? "\" '*: :'\n    ;;\n" : "\"\n    ;;\n", out);
}

void write_zsh_completion(void)
{
    CLEANUP(manual_close) FILE *out = manual_create("shells/_jitbeacon");
    fputs("#compdef jitbeacon\n\nif ((CURRENT == 2)); then\n"
          "    _arguments '--help[Print the help]' '--version[Print the version]' \"1:command:",
          out);
    CLEANUP(offer_free) struct offer names = offer_of_commands();
    write_action(out, &names);
    fputs("\"\n    return\nfi\n\nshift words\n((CURRENT--))\ncase $words[1] in\n", out);
    for (const struct subcommand *const *command = commands; *command; command++)
        write_command(out, *command);
    fputs("esac\n", out);
}
