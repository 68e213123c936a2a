#include "cli/input.h"
#include "cli/messages.h"
#include "report/code_list.h"

static struct code_list_options settings;

static struct error *run_code(struct invocation *call)
{
    AUTO(profile_close) struct profile *profile = NULL;
    TRY(input_open(call, &profile));
    if (!profile->codes.count) {
        message_print("%s holds no generated code", input_path(call));
        print_detail("if the program has a JIT, 'jitbeacon doctor' says what its runtime needs");
    }
    return code_list_print(profile, &settings, &call->out);
}

static const struct option_spec options[] = {
    {"name", 0, "PATTERN", "Only code whose name contains PATTERN, or fits its * and ?", value_text,
     .target = &settings.name},
    PID_OPTION(settings.pid),
    {"limit", 'n', "N|all",
     "How many loads: the most sampled, then the latest (default 30; in JSON, all)", value_limit,
     .target = &settings.limit},
    JSON_OPTION(settings.is_json),
    {0},
};

static const struct example examples[] = {
    {"code --name parse", "Each time that the parser's functions were compiled"},
    {"code jit-4242.dump --limit all", "All that a jitdump announces"},
    {"code /tmp/perf-4242.map --json", "A perf map as JSON"},
    {0},
};

const struct subcommand code_command = {
    .name = "code",
    .summary = "List what the JIT compiled, and what became of it",
    .operands = "[FILE] [OPTIONS]",
    .description = "Lists the loads of generated code in FILE (default " DEFAULT_PROFILE "), in "
                   "order. FILE may also be a jitdump or a perf map.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run_code,
};
