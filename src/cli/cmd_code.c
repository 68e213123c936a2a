#include "cli/input.h"
#include "cli/messages.h"
#include "record/stacks.h"
#include "report/code_list.h"

static struct code_list_options settings;
static uint32_t running_pid;

static struct error *run_code(struct invocation *call)
{
    AUTO(profile_close) struct profile *profile = NULL;
    if (running_pid && call->operands[0])
        return usage_error(call, error_suggest(error_new("code takes -p PID or a file, not both"),
                                               "--pid PID chooses one process in a file"));
    TRY(running_pid ? code_of_process((int)running_pid, &profile) : input_open(call, &profile));
    if (running_pid)
        print_notes(profile, NOTE_WARNING);
    if (!profile->codes.count) {
        if (running_pid)
            message_print("process %u has announced no generated code", running_pid);
        else
            message_print("%s holds no generated code", input_path(call));
        print_detail("if the program has a JIT, 'jitbeacon doctor' says what its runtime needs");
    }
    return code_list_print(profile, &settings, &call->out);
}

static const struct option_spec options[] = {
    {"process", 'p', "PID", "A running process, instead of a file", value_count, &running_pid,
     .max = INT32_MAX},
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
    {"code -p 4242", "What a running JIT has compiled"},
    {0},
};

const struct subcommand code_command = {
    .name = "code",
    .summary = "List what the JIT compiled, and what became of it",
    .operands = "[FILE | -p PID] [OPTIONS]",
    .description =
        "Lists the loads of generated code in FILE (default " DEFAULT_PROFILE "), in "
        "order. FILE may also be a jitdump, a perf map, a journal of libjitbeacon or a core.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run_code,
};
