#include "base/clock.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/top_session.h"

#include <errno.h>
#include <sys/wait.h>

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)

static struct top_options settings = {
    .record = {.frequency_hz = RECORD_DEFAULT_HZ, .trace = TRACE_NONE},
    .interval_ns = NS_PER_S,
};

static struct error *check_usage(const char *program)
{
    const struct record_options *record = &settings.record;
    if (!program && !record->pid)
        return error_suggest(error_new("top needs a command to run, or -p PID"),
                             "for example: jitbeacon top -- node app.js");
    if (program && record->pid)
        return error_new("top takes -p PID or a command, not both");
    if (record->output && strcmp(record->output, "-") == 0)
        return error_suggest(error_new("a profile cannot go to standard output"),
                             "name a file or a named pipe with -o");
    if (settings.interval_ns < SHORTEST_INTERVAL_NS ||
        (settings.window_ns && settings.window_ns < SHORTEST_INTERVAL_NS))
        return error_new("--interval and --window must be at least 100ms");
    return NULL;
}

/* Some runtimes catch the signal, and exit as a shell would report it. */
static bool ended_as_asked(const struct top_result *result)
{
    int status = result->record.wait_status;
    return result->ending_signal &&
           (WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128) ==
               result->ending_signal;
}

static struct error *run_top(struct invocation *call)
{
    struct error *misuse = check_usage(call->operands[0]);
    if (misuse)
        return usage_error(call, misuse);
    const char *output = settings.record.output;
    settings.record.command = call->operands;
    settings.record.debug_info = output ? DEBUG_INFO_AUTO : DEBUG_INFO_NONE;
    if (!settings.window_ns)
        settings.window_ns = MAX(5 * NS_PER_S, settings.interval_ns);
    struct top_result result = {0};
    TRY(top_session_run(&settings, &result));

    AUTO(error_free) struct error *failure = result.record.cut_short;
    if (output && !failure) {
        AUTO(free) char *next = command_line_for("report", (const char *[]){output, NULL});
        message_print("wrote %s; next: %s", output, next);
    }
    if (!failure && result.write_errno && result.write_errno != EPIPE)
        failure = error_os(result.write_errno, "cannot write to standard output");
    if (failure)
        error_print(failure);
    if (!ended_as_asked(&result))
        pass_on_wait_status(call, result.record.wait_status);
    if (failure && !call->exit_status)
        call->exit_status = EXIT_FAILURE;
    return NULL;
}

static const struct option_spec options[] = {
    PROCESS_OR_PID_OPTIONS(settings.record.pid, "Watch this running process instead of a command"),
    {"output", 'o', "FILE", "Also keep the whole recording", value_text,
     .target = &settings.record.output},
    {"interval", 'd', "TIME", "Between refreshes (default 1s)", value_duration,
     .target = &settings.interval_ns},
    {"window", 0, "TIME", "How much of the recent past to show (default 5s)", value_duration,
     .target = &settings.window_ns},
    {"since-start", .help = "Show all the time since the start instead",
     .target = &settings.shows_whole},
    {"sort", 0, "ORDER", "Order of the functions", value_choice, &settings.order,
     .choices = row_order_names},
    {"name", 0, "PATTERN", "Only functions whose name contains PATTERN, or fits its * and ?",
     value_text, .target = &settings.pattern},
    {"filter", 0, "PATTERN", NULL, value_text, .target = &settings.pattern}, /* As on the screen. */
    {"thread", 0, "TID", "Only this thread", value_count, &settings.tid, .max = INT32_MAX},
    {"count", 'c', "N", "Quit after N refreshes", value_count, &settings.count, .max = INT32_MAX},
    {"limit", 'n', "N|all", "How many functions a printed snapshot has", value_limit,
     .target = &settings.limit},
    {"plain", .help = "Print snapshots, even on a terminal", .target = &settings.is_plain},
    {"json", .help = "Print each snapshot as a line of JSON", .target = &settings.is_json},
    SAMPLING_OPTIONS(settings.record),
    NO_HINTS_OPTION(settings.record),
    {0},
};

static const struct example examples[] = {
    {"top -p 4242", "Watch a running server"},
    {"top -o app.jbp -- node app.js", "Watch a program, and keep its profile"},
    {"top -p 4242 --json -d 5 -c 1", "One snapshot of five seconds, for a script"},
    {0},
};

const struct subcommand top_command = {
    .name = "top",
    .summary = "Watch the hot functions, tiers and compiles of a program, live",
    .operands = "[OPTIONS] ([--] CMD [ARGUMENTS] | -p PID)",
    .description =
        "Samples as record does, and shows the result as it comes. Enter opens a function's "
        "machine code, and ? lists the keys. Quitting ends CMD with SIGTERM; a process given with "
        "-p keeps running. CMD's output is kept, and o shows it. Without a terminal, prints "
        "snapshots, and CMD's output goes to standard error.",
    .options = options,
    .examples = examples,
    .runs_program = true,
    .run = run_top,
};
