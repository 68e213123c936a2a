#include "cli/input.h"
#include "cli/messages.h"
#include "record/stacks.h"
#include "report/stack/stack_list.h"

static struct {
    uint32_t pid;
    const char *root;
    enum debug_info_choice debug_info;
    bool has_no_inlines;
    struct stack_list_options list;
} settings;

static struct error *check_usage(const char *core)
{
    if (!core && !settings.pid)
        return error_suggest(error_new("stack needs -p PID or a core file"),
                             "for example: jitbeacon stack -p 4242");
    if (core && settings.pid)
        return error_new("stack takes -p PID or a core file, not both");
    if (settings.root && settings.pid)
        return error_suggest(error_new("--root goes with a core file"),
                             "a running process's files are found in its own root");
    if (core && *core && !core[strspn(core, "0123456789")] && access(core, F_OK) < 0)
        return error_suggest(error_new("there is no core file called %s", core),
                             "for a process, write: jitbeacon stack -p %s", core);
    return NULL;
}

static struct error *run_stack(struct invocation *call)
{
    const char *core = call->operands[0];
    struct error *misuse = check_usage(core);
    if (misuse)
        return usage_error(call, misuse);
    CLEANUP(stack_dump_free) struct stack_dump dump = {0};
    TRY(core ? input_explain(call, stacks_of_core(core, settings.root, settings.debug_info, &dump))
             : stacks_of_process((int)settings.pid, settings.debug_info, &dump));
    if (settings.has_no_inlines)
        profile_drop_inlined(dump.profile);
    print_notes(dump.profile, NOTE_WARNING);
    print_notes(dump.profile, NOTE_INFO);
    stack_list_print(&dump, &settings.list, &call->out);
    return NULL;
}

static const struct option_spec options[] = {
    PROCESS_OR_PID_OPTIONS(settings.pid, "A running process"),
    {"root", 0, "DIR", "Look for a core's binaries, jitdump and perf map under DIR",
     value_directory, .target = &settings.root},
    {"full", .help = "Fold no recursion, and group no threads", .target = &settings.list.is_full},
    NO_INLINE_OPTION(settings.has_no_inlines),
    DEBUG_INFO_OPTION(settings.debug_info),
    JSON_OPTION(settings.list.is_json),
    {0},
};

static const struct example examples[] = {
    {"stack -p 4242", "Where a process that hangs is waiting"},
    {"stack core", "Where a program crashed"},
    {"stack core --root image/", "The same for a core from a container"},
    {0},
};

const struct subcommand stack_command = {
    .name = "stack",
    .summary = "Show every thread's stack, of a running process or a core",
    .operands = "(-p PID | CORE) [OPTIONS]",
    .description =
        "Prints each thread's frames, innermost first, with generated code named by the "
        "process's libjitbeacon, jitdump or perf map. A running process is stopped for an instant, "
        "and goes on as before.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run_stack,
};
