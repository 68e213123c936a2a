#include "cli/command.h"

#include "cli/spelling.h"

#include <string.h>

const struct subcommand *const commands[] = {
    &record_command, &top_command,      &report_command, &diff_command,
    &code_command,   &annotate_command, &view_command,   &stack_command,
    &export_command, &ctl_command,      &tune_command,   &symbolize_command,
    &check_command,  &doctor_command,   &help_command,   NULL,
};

struct error *command_named(const char *name, const struct subcommand **command)
{
    struct spelling spelling = {.typed = name};
    for (const struct subcommand *const *row = commands; *row; row++) {
        if (strcmp((*row)->name, name) == 0) {
            *command = *row;
            return NULL;
        }
        spelling_consider(&spelling, (*row)->name);
    }
    struct error *error = error_new("unknown %s '%s'", *name == '-' ? "option" : "command", name);
    if (*name == '-') {
        spelling_consider(&spelling, "--help");
        spelling_consider(&spelling, "--version");
    }
    if (spelling.nearest)
        return error_suggest(error, "did you mean '%s'?", spelling.nearest);
    return error_suggest(error, "'jitbeacon --help' lists the commands");
}

struct error *usage_error(struct invocation *call, struct error *error)
{
    call->exit_status = EXIT_USAGE;
    if (error_next_step(error))
        return error;
    return error_suggest(error, "see 'jitbeacon %s --help'", call->command->name);
}
