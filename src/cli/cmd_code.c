#include "cli/code_input.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "report/code/code.h"

static struct code_options settings;
static bool wants_view[CODE_EVENTS + 1];
static uint32_t running_pid;

static struct error *choose_view(void)
{
    for (enum code_view view = 0; view < COUNT_OF(wants_view); view++) {
        if (wants_view[view] && settings.view != CODE_DEFAULT)
            return error_new("--loads, --functions, --tiers, --findings, --timeline and --events "
                             "are different views; choose one");
        settings.view = wants_view[view] ? view : settings.view;
    }
    if ((settings.from_ns || settings.to_ns) && settings.view != CODE_TIMELINE &&
        settings.view != CODE_EVENTS)
        return error_new("--from and --to go with --timeline or --events");
    TRY(check_time_span(settings.from_ns, settings.to_ns));
    if (settings.name && settings.view == CODE_TIERS)
        return error_new("--tiers is of all functions, so it takes no name");
    return NULL;
}

static struct error *run_code(struct invocation *call)
{
    struct code_input input = {0};
    struct error *misuse = code_input_of(call, running_pid, settings.name, &input);
    settings.name = input.name ? input.name : settings.name;
    misuse = misuse ? misuse : choose_view();
    if (misuse)
        return usage_error(call, misuse);
    AUTO(profile_close) struct profile *profile = NULL;
    TRY(code_input_open(call, &input, &profile));
    const char *const *paths = input_paths(call);
    AUTO(error_free) struct error *calls_alone = input_refuse_calls_alone(profile, paths);
    if (calls_alone) {
        error_print(calls_alone); /* An empty list is still the answer. */
        return code_report_print(profile, &settings, &call->out);
    }
    /* It has no report to show them in. */
    if (!running_pid && !profile->period_ns && !settings.is_json)
        print_notes(profile, NOTE_INFO);
    if (!profile->codes.count) {
        if (running_pid)
            message_print("process %u has announced no generated code", running_pid);
        else
            message_print("%s holds no generated code", input_name(paths));
        print_detail("if the program has a JIT, 'jitbeacon doctor' says what its runtime needs");
    }
    return code_report_print(profile, &settings, &call->out);
}

static const struct option_spec options[] = {
    PROCESS_OPTION(running_pid, "A running process, instead of a file"),
    {"functions", .help = "Every function, stubs too", .target = &wants_view[CODE_FUNCTIONS]},
    {"findings", .help = "Every sign of trouble", .target = &wants_view[CODE_FINDINGS]},
    {"tiers", .help = "The totals of each tier", .target = &wants_view[CODE_TIERS]},
    {"loads", .help = "Every load of code (the default in JSON)",
     .target = &wants_view[CODE_LOADS]},
    {"timeline", .help = "Loads, unloads and events in order of time",
     .target = &wants_view[CODE_TIMELINE]},
    {"events", .help = "Only the events, as the JIT reported them",
     .target = &wants_view[CODE_EVENTS]},
    {"name", 0, "NAME", "A function's name, a part of it, a pattern with * and ?, or its FILE:LINE",
     value_text, .target = &settings.name},
    PID_OPTION(settings.pid),
    {"from", 0, "TIME", "Only events from this time after the start: 1.5, 1.5s or 200ms",
     value_time, .target = &settings.from_ns},
    {"to", 0, "TIME", "Only events before this time", value_duration, .target = &settings.to_ns},
    {"limit", 'n', "N|all", "How many rows (default 30, and 20 in the overview; in JSON, all)",
     value_limit, .target = &settings.limit},
    PERF_DATA_OPTIONS,
    JSON_OPTION(settings.is_json),
    {0},
};

static const struct example examples[] = {
    {"code", "Totals, findings, and a row for each function"},
    {"code parse", "What the JIT did with parse"},
    {"code --timeline --from 2s", "What it still does after the warm-up"},
    {"code --functions --json", "The functions, for a data frame"},
    {"code jit-4242.dump --loads --limit all", "All that a jitdump announces"},
    {"code -p 4242", "What a running JIT has compiled"},
    {0},
};

const struct subcommand code_command = {
    .name = "code",
    .summary = "Show what the JIT compiled, and what became of it",
    .operands = "[FILE... | -p PID] [NAME] [OPTIONS]",
    .description =
        "Sums up what the JIT did in FILE (default " DEFAULT_PROFILE ") and points to trouble. "
        "With NAME, tells the story of that function. FILE may also be a jitdump, a perf map, a "
        "PYPYLOG file, a journal of libjitbeacon or a core.",
    .options = options,
    .examples = examples,
    .max_operands = ANY_NUMBER_OF_FILES,
    .run = run_code,
};
