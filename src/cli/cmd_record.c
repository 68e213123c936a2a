#include "base/clock.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/serve/server.h"
#include "record/slices/rotation.h"
#include "report/figure.h"
#include "report/report/report.h"

#include <signal.h>
#include <sys/stat.h>

static void tell(const char *line)
{
    message_print("%s", line);
}

static struct record_options settings = {
    .tell = tell,
    .frequency_hz = RECORD_DEFAULT_HZ,
    .trace = TRACE_NONE,
};
static bool wants_timeline;
static struct listen_address served_at;

enum { SHORTEST_PERIOD_MS = 100, MAX_KEPT_FILES = 1000000 };

static struct error *print_summary(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode)) {
        message_print("wrote %s", path);
        return NULL;
    }
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(profile_open_for_totals(path, &profile));
    TRY(selection_of_samples(profile, &(struct sample_filter){0}, &selection));
    AUTO(free) char *figures = report_summary(selection);
    message_print("%s", figures);
    print_notes(profile, NOTE_WARNING);
    print_notes(profile, NOTE_INFO);
    const char *paths[] = {path, NULL};
    mention_findings(profile, paths);
    bool has_only_code = !selection->count && profile->codes.count;
    AUTO(free) char *next = command_line_for(has_only_code ? "code" : "report", paths);
    message_print("wrote %s (%s); next: %s", path, figure_bytes((uint64_t)status.st_size).text,
                  next);
    return NULL;
}

static struct error *check_usage(const char *program)
{
    if (!program && !settings.pid)
        return error_suggest(error_new("record needs a command to run, or -p PID"),
                             "for example: jitbeacon record -- node app.js");
    if (program && settings.pid)
        return error_suggest(error_new("record takes -p PID or a command, not both"),
                             "to record the process for a while, use --duration SECONDS");
    if (program && settings.duration_ns)
        return error_suggest(error_new("--duration goes with -p: a command is recorded to its end"),
                             "put 'timeout SECONDS' before the command, or read only the start of "
                             "its profile with 'report --to SECONDS'");
    if (settings.keep_count && !settings.every_ns)
        return error_suggest(error_new("--keep counts the files that --every makes"),
                             "for example: --every 1m --keep 60");
    if (settings.every_ns && settings.every_ns < SHORTEST_PERIOD_MS * NS_PER_MS)
        return error_suggest(
            error_new("--every must be at least %dms", SHORTEST_PERIOD_MS),
            "to read a short part of a profile, use 'report --from TIME --to TIME'");
    if (!settings.output && (wants_timeline || settings.trace != TRACE_NONE))
        return error_suggest(error_new("--serve gives only samples, so traced calls need a file"),
                             "add -o FILE or --every TIME");
    if (settings.output && strcmp(settings.output, "-") == 0)
        return error_suggest(
            error_new("a profile cannot go to standard output, which is the command's"),
            "name a file or a named pipe with -o");
    if (settings.wants_counts && (settings.pid || settings.gives_no_hints))
        return error_suggest(error_new("--counts has to set up the runtime before it starts"),
                             "give a command, and leave out -p and --no-hints");
    if (wants_timeline && settings.trace == TRACE_CALLS)
        return error_suggest(error_new("--timeline needs the time of each call"),
                             "leave out '--trace calls', or use '--trace timed'");
    if ((wants_timeline || settings.trace != TRACE_NONE) && settings.gives_no_hints)
        return error_suggest(error_new("tracing calls has to switch something on in the program"),
                             "leave out --no-hints");
    if (settings.counts_waiting && settings.sampler == SAMPLER_PERF)
        return error_suggest(error_new("--wall needs the ptrace sampler"),
                             "leave out '--sampler perf'");
    return NULL;
}

static struct error *run_record(struct invocation *call)
{
    if (!settings.output && (settings.every_ns || !served_at.is_given))
        settings.output = DEFAULT_PROFILE;
    struct error *misuse = check_usage(call->operands[0]);
    if (misuse)
        return usage_error(call, misuse);
    if (wants_timeline)
        settings.trace = TRACE_TIMELINE;
    settings.command = call->operands;
    struct record_result result = {0};
    struct server *server = NULL;
    if (served_at.is_given)
        TRY(server_open(&served_at, &settings, &server));
    struct error *failure = (settings.pid ? record_attach : record_run)(&settings, &result);
    if (server)
        server_close(server);
    TRY(failure);
    AUTO(error_free) struct error *cut_short = result.cut_short;

    /* The status is the command's, whatever becomes of our summary. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (cut_short)
        error_print(cut_short);
    AUTO(error_free)
    struct error *unreadable =
        record_has_one_file(&settings) ? print_summary(settings.output) : NULL;
    if (settings.every_ns && rotation_has_files(settings.output)) {
        AUTO(free) char *pattern = rotation_pattern(settings.output);
        message_print("wrote %s; next: jitbeacon report %s", pattern, pattern);
    }
    if (unreadable && !cut_short)
        error_print(unreadable);

    pass_on_wait_status(call, result.wait_status);
    if (settings.pid && (cut_short || unreadable))
        call->exit_status = EXIT_FAILURE;
    return NULL;
}

static const char *const traces[] = {
    [TRACE_CALLS] = "calls", [TRACE_TIMED] = "timed", [TRACE_TIMELINE] = "timeline", NULL};

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "Where the profile goes (default " DEFAULT_PROFILE ")", value_text,
     .target = &settings.output},
    PROCESS_OR_PID_OPTIONS(settings.pid, "Record this running process instead of a command"),
    {"duration", 0, "TIME", "With -p: stop after this long", value_duration,
     .target = &settings.duration_ns},
    {"every", 0, "TIME", "Start a new file this often (30s, 5m, 1h), named after FILE and the time",
     value_duration, .target = &settings.every_ns},
    {"keep", 0, "N", "With --every: delete all but the newest N files, of earlier runs too",
     value_count, &settings.keep_count, .max = MAX_KEPT_FILES},
    {"serve", 0, "[HOST:]PORT",
     "Answer /debug/pprof/profile, by default on loopback; write a file only with -o or --every",
     value_listen_address, .target = &served_at},
    SAMPLING_OPTIONS(settings),
    {"wall", 0, NULL, "Count the time that threads spend waiting too (uses ptrace)",
     .target = &settings.counts_waiting},
    {"trace", 0, "MODE", "Count every call, in a program that marks its calls", value_choice,
     &settings.trace, .choices = traces, .has_no_default = true},
    {"timeline", 0, NULL, "Also keep the order of the latest calls (implies --trace timed)",
     .target = &wants_timeline},
    {"counts", 0, NULL, "Have the JIT count how often its code runs, which slows it",
     .target = &settings.wants_counts},
    DEBUG_INFO_OPTION(settings.debug_info),
    NO_HINTS_OPTION(settings),
    {0},
};

static const struct example examples[] = {
    {"record -- node app.js", "Profile a program; the runtime needs no flags"},
    {"record -o tests.jbp -- npm test", "Profile every process that a script starts"},
    {"record -F 4999 -- php short.php", "Sample a short run more often"},
    {"record --trace timed -- myvm app", "Count and time every call as well"},
    {"record -p 4242 --duration 10", "Profile a running server for ten seconds"},
    {"record --every 1m --keep 60 -- node server.js",
     "Always have the last hour, a file for each minute"},
    {"record --serve 6060 -p 4242", "Let pprof, Parca or Pyroscope scrape a running server"},
    {0},
};

const struct subcommand record_command = {
    .name = "record",
    .summary = "Profile a program and the code that it generates",
    .operands = "[OPTIONS] ([--] CMD [ARGUMENTS] | -p PID)",
    .description =
        "Runs CMD and samples all its threads and children. Its streams, signals and "
        "exit status pass through, and Ctrl-C still gives a profile. With -p, samples a "
        "running process and leaves it running. An existing profile is kept as FILE.old.",
    .options = options,
    .examples = examples,
    .runs_program = true,
    .run = run_record,
};
