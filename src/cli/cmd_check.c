#include "cli/input.h"
#include "report/check/check.h"

static size_t place_limit = 3;
static bool is_json;

static struct error *run_check(struct invocation *call)
{
    if (!call->operands[0])
        return usage_error(call, error_new("check needs a jitdump or a perf map"));
    const char *path = input_path(call);
    CLEANUP(faults_free) struct faults faults = {.place_limit = place_limit};
    TRY(input_explain(call, check_file(path, &faults)));
    if (is_json)
        check_print_json(path, &faults, call->out.stream);
    else
        check_print_text(path, &faults, &call->out);
    call->exit_status = faults_kinds(&faults, FAULT_ERROR) ? EXIT_FAILURE : EXIT_SUCCESS;
    return NULL;
}

static const struct option_spec options[] = {
    {"limit", 'n', "N|all", "How many places to list for each kind of fault (default 3)",
     value_limit, .target = &place_limit},
    JSON_OPTION(is_json),
    {0},
};

static const struct example examples[] = {
    {"check jit-4242.dump", "Find out why perf shows no names, or wrong lines"},
    {"check /tmp/perf-4242.map --json", "For a JIT's own test suite"},
    {0},
};

const struct subcommand check_command = {
    .name = "check",
    .summary = "Find what perf will do wrong with a jitdump or a perf map",
    .operands = "FILE [OPTIONS]",
    .description =
        "Says where each kind of fault is, what perf will do with it, and how to fix the "
        "writer. With an error, perf loses or misnames code, and the exit status is 1. "
        "With a warning, lines, disassembly or call graphs suffer, or names may. A "
        "remark concerns other readers or versions. FILE may be compressed with zstd, "
        "or - for standard input.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run_check,
};
