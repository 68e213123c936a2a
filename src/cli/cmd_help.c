#include "cli/help.h"

static struct error *run_help(struct invocation *call)
{
    if (!call->operands[0]) {
        print_overview(call->out.stream, STDOUT_FILENO);
        return NULL;
    }
    const struct subcommand *command;
    struct error *error = command_named(call->operands[0], &command);
    if (error)
        return usage_error(call, error);
    print_command_help(command, call->out.stream);
    return NULL;
}

const struct subcommand help_command = {
    .name = "help",
    .summary = "Show how to use a command",
    .operands = "[COMMAND]",
    .description = "Lists the commands, or shows the options of one.",
    .options = (const struct option_spec[]){{0}},
    .examples = (const struct example[]){{"help record", "The same as 'record --help'"}, {0}},
    .max_operands = 1,
    .run = run_help,
};
