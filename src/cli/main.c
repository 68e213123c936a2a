#include "base/progress.h"
#include "base/span.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/perf_data.h"
#include "report/destination.h"

#include <jansson.h>
#include <jitbeacon/jitbeacon.h>

typedef struct error *action(struct invocation *call);

static struct error *show_version(struct invocation *call)
{
    fprintf(call->out.stream, "jitbeacon %s\n", jb_version());
    return NULL;
}

static struct error *show_overview(struct invocation *call)
{
    print_overview(call->out.stream, STDOUT_FILENO);
    return NULL;
}

static struct error *show_command_help(struct invocation *call)
{
    print_command_help(call->command, call->out.stream);
    return NULL;
}

static struct error *run_with_output(action *run, struct invocation *call)
{
    AUTO(destination_close) struct destination *output = NULL;
    TRY(destination_open(NULL, NULL, 0, &output));
    call->out = terminal_of(destination_stream(output), STDOUT_FILENO);
    TRY(run(call));
    return destination_commit(output);
}

/* `arguments` starts with the command's name. */
static struct error *dispatch(struct invocation *call, int count, char **arguments)
{
    const char *name = arguments[0];
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        return run_with_output(show_version, call);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return run_with_output(show_overview, call);

    struct error *error = command_named(name, &call->command);
    if (error)
        return usage_error(call, error);
    const struct subcommand *command = call->command;
    struct parsed_arguments parsed;
    error = options_parse(command->options, command->runs_program, count, arguments, &parsed);
    if (error)
        return usage_error(call, error);
    call->operands = parsed.operands;
    if (parsed.wants_help)
        return run_with_output(show_command_help, call);
    if (command->runs_program)
        return command->run(call);
    if (parsed.operand_count > command->max_operands)
        return usage_error(
            call, error_new("unexpected argument '%s'", parsed.operands[command->max_operands]));
    return run_with_output(command->run, call);
}

int main(int count, char **arguments)
{
    struct invocation call = {.is_drop_in = count && ends_with(arguments[0], "addr2line")};
    if (call.is_drop_in) {
        arguments[0] = (char *)symbolize_command.name;
    } else if (count < 2) {
        print_overview(stderr, STDERR_FILENO);
        return EXIT_USAGE;
    } else {
        count--;
        arguments++;
    }
    json_set_alloc_funcs(xmalloc, free); /* Or it would leave values out in silence. */
    source_add_format(&perf_data_format);
    AUTO(error_free) struct error *error = dispatch(&call, count, arguments);
    progress_disable();
    if (error)
        error_print(error);
    return error && !call.exit_status ? EXIT_FAILURE : call.exit_status;
}
