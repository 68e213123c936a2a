#include "base/progress.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "record/command.h"
#include "report/destination.h"
#include "report/figure.h"
#include "tune/tune.h"

#include <math.h>
#include <sys/wait.h>

#define DEFAULT_LOG "jitbeacon-tune.jsonl"

enum { DEFAULT_BUDGET_S = 60, MAX_TRIALS = 10000 };

static void tell(const char *line)
{
    message_print("%s", line);
}

static struct tune_options settings = {.log_path = DEFAULT_LOG, .search.seed = 1, .tell = tell};
static uint64_t budget_ns;
static bool is_json;

static void print_line(FILE *stream, const char *lead, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    fprintf(stream, "%s%s\n", lead, printable);
}

static void print_gain(const struct tune_result *result, FILE *stream)
{
    const struct confirmation *confirmed = &result->search.confirmation;
    fprintf(stream,
            "%.2fx faster (%.0f%% interval %.2fx to %.2fx): %s instead of %s, in %zu fresh pairs "
            "of runs.\n\n",
            confirmed->speedup, 100 * CONFIDENCE, confirmed->low, confirmed->high,
            figure_duration((uint64_t)(confirmed->seconds * 1e9)).text,
            figure_duration((uint64_t)(confirmed->baseline_seconds * 1e9)).text, confirmed->pairs);
    print_line(stream, "Use:  ", result->flags);
    if (result->command)
        print_line(stream, "Run:  ", result->command);
    else
        fputs("Put that after the runtime's own options, where the command starts it.\n", stream);
}

static void print_no_gain(const struct confirmation *confirmed, FILE *stream)
{
    fputs("No setting was shown to help: keep the ones you have.\n", stream);
    if (confirmed->status != RUN_OK)
        fputs("The best candidate crashed, hung or printed something else when run again.\n",
              stream);
    else if (confirmed->pairs >= LEAST_PAIRS)
        fprintf(stream,
                "The best candidate measured %.2fx (%.2fx to %.2fx) in %zu fresh pairs of runs.\n",
                confirmed->speedup, confirmed->low, confirmed->high, confirmed->pairs);
    else if (confirmed->was_tried)
        fputs("The budget ended before the best candidate could be confirmed; raise --budget.\n",
              stream);
}

static void tell_of_trials(const struct tune_result *result)
{
    const size_t *counts = result->search.trials_by_status;
    message_print("%s in %s: %zu stopped early, %zu crashed or failed, %zu printed something else; "
                  "wrote %s",
                  figure_counted(result->search.trials, "trial").text,
                  figure_counted(result->runs, "run").text, counts[RUN_STOPPED],
                  counts[RUN_CRASHED] + counts[RUN_FAILED], counts[RUN_DIFFERED],
                  settings.log_path);
    if (counts[RUN_DIFFERED] > counts[RUN_OK] / 4)
        print_detail("if it prints times or the JIT's own figures, use --ignore-output");
}

static struct error *run_tune(struct invocation *call)
{
    if (!call->operands[0])
        return usage_error(call, error_suggest(error_new("tune needs a command to run"),
                                               "for example: jitbeacon tune -- pypy3 app.py"));
    AUTO(free) char *program = NULL;
    TRY(command_find(call->operands[0], &program));
    settings.command = call->operands;
    uint32_t trials = settings.search.max_trials;
    settings.budget = trials ? (double)INFINITY : DEFAULT_BUDGET_S;
    if (budget_ns)
        settings.budget = (double)budget_ns / 1e9;
    message_print("the command will run many times (%s), with all its side effects; Ctrl-C stops, "
                  "and the same line resumes",
                  isfinite(settings.budget) ? figure_of("for up to %gs", settings.budget).text
                                            : figure_counted(trials, "trial").text);
    progress_enable();
    CLEANUP(tune_result_free) struct tune_result result = {0};
    TRY(tune(&settings, &result));
    progress_disable();
    if (result.interruption) {
        message_print("stopped; run the same line again to resume from %s", settings.log_path);
        pass_on_wait_status(call, W_EXITCODE(0, result.interruption));
        return NULL;
    }
    tell_of_trials(&result);
    AUTO(destination_close) struct destination *output = NULL;
    TRY(destination_open(NULL, NULL, 0, &output));
    FILE *stream = destination_stream(output);
    if (is_json) {
        json_dumpf(result.json, stream, TUNE_JSON_FLAGS);
        fputc('\n', stream);
    } else if (result.flags) {
        print_gain(&result, stream);
    } else {
        print_no_gain(&result.search.confirmation, stream);
    }
    return destination_commit(output);
}

static struct error *value_seed(const struct option_spec *option, const char *text)
{
    size_t length = strlen(text);
    if (!length || length > 18 || strspn(text, "0123456789") != length)
        return error_new("expected a whole number of up to 18 digits");
    *(uint64_t *)option->target = strtoull(text, NULL, 10);
    return NULL;
}

static const struct option_spec options[] = {
    {"budget", 0, "TIME", "Finish within this time (default 60s, or no limit with --trials)",
     value_duration, .target = &budget_ns},
    {"trials", 0, "N", "Try this many settings, if the budget allows", value_count,
     &settings.search.max_trials, .max = MAX_TRIALS},
    {"time", 0, "CLOCK", "What to shorten", value_choice, &settings.clock,
     .choices = tune_clock_names},
    {"search", 0, "KIND", "How to choose settings", value_choice, &settings.search.kind,
     .choices = search_names},
    {"seed", 0, "N", "Of the random choices (default 1)", value_seed,
     .target = &settings.search.seed},
    {"ignore-output", .help = "Accept a run whatever it prints",
     .target = &settings.ignores_output},
    {"log", 0, "FILE", "Where each run is logged (default " DEFAULT_LOG ")", value_text,
     .target = &settings.log_path},
    {"fresh", .help = "Start again, even if the log is unfinished",
     .target = &settings.starts_afresh},
    JSON_OPTION(is_json),
    {0},
};

static const struct example examples[] = {
    {"tune -- pypy3 app.py", "Find the best --jit settings in a minute"},
    {"tune --budget 300 -- ./bench.sh", "Tune the runtime that a script starts"},
    {"tune --time cpu -- luajit app.lua", "Judge by processor time, on a busy machine"},
    {0},
};

const struct subcommand tune_command = {
    .name = "tune",
    .summary = "Find the JIT settings that make a program fastest",
    .operands = "[OPTIONS] [--] CMD [ARGUMENTS]",
    .description = "Runs CMD many times with different settings of PyPy, LuaJIT or a JIT that "
                   "declares knobs. Settings with which it crashes, hangs or prints something else "
                   "are rejected. The best are confirmed on fresh runs before a gain is claimed.",
    .options = options,
    .examples = examples,
    .runs_program = true,
    .run = run_tune,
};
