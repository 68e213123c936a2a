#include "tune/trials.h"

#include "base/clock.h"
#include "base/progress.h"
#include "tune/child.h"

#include <math.h>
#include <sys/wait.h>

void trials_tell(const struct trials *trials, const char *format, ...)
{
    AUTO(free) char *line = NULL;
    FORMAT_ARGUMENTS(line, format);
    trials->options->tell(line);
}

static double spent_now(const struct trials *trials)
{
    return trials->spent_earlier + (double)(now_ns() - trials->start_ns) / 1e9;
}

static struct error *find_knobs(struct trials *trials, const struct hints *hints)
{
    const struct tunable *unreached = NULL;
    for (const struct tunable *const *row = tunables; *row && !trials->space.count; row++) {
        struct statistics unused = {0};
        bool was_there = (*row)->collect(hints_directory(hints), &unused, &trials->space);
        if (trials->is_direct ? *row != trials->tunable : !was_there)
            continue;
        if (tunable_add_knobs(*row, hints, &trials->space))
            trials->tunable = *row;
        else
            unreached = *row;
    }
    if (!unreached || trials->space.count)
        return NULL;
    return error_suggest(
        error_new("the command starts %s in a way that settings cannot reach", unreached->name),
        "give tune the runtime's own command line; or have the script add to %s instead of "
        "replacing it, and give no option that ignores it",
        unreached->hook_variable);
}

static enum run_status status_of(const struct trials *trials, const struct child *child)
{
    if (child->was_stopped)
        return RUN_STOPPED;
    if (child->wait_status)
        return WIFSIGNALED(child->wait_status) ? RUN_CRASHED : RUN_FAILED;
    bool fits =
        expected_fits(&trials->out, &child->out) && expected_fits(&trials->err, &child->err);
    return fits || trials->options->ignores_output ? RUN_OK : RUN_DIFFERED;
}

static struct error *learn_from_baseline(struct trials *trials, struct child *child)
{
    int status = child->wait_status;
    if (status) {
        struct error *error =
            WIFSIGNALED(status)
                ? error_new("with its own settings, the command died: %s",
                            strsignal(WTERMSIG(status)))
                : error_new("with its own settings, the command failed with status %d",
                            WEXITSTATUS(status));
        for (char *rest = child->last_words, *line; (line = strsep(&rest, "\n"));)
            if (line[0])
                trials_tell(trials, "the command said: %s", line);
        return error_suggest(error, "tune needs a command that succeeds every time it is run");
    }
    expected_learn(&trials->out, &child->out);
    expected_learn(&trials->err, &child->err);
    if (trials->out.is_shapeless && !trials->options->ignores_output)
        return error_suggest(error_new("the command's output changes so much from run to run that "
                                       "a wrong result could not be told"),
                             "make it print the same each time, or use --ignore-output");
    return NULL;
}

static struct error *measure_once(struct trials *trials, enum phase phase, const char *settings,
                                  double limit, struct logged_run *run)
{
    const struct tune_options *options = trials->options;
    CLEANUP(arena_free) struct arena storage = {0};
    char *const *command = options->command;
    if (trials->is_direct)
        command = tunable_command(trials->tunable, command, settings, &storage);
    AUTO(hints_free) struct hints *hints = hints_new(command[0], command, environ);
    if (!hints_directory(hints))
        return error_suggest(error_new("cannot make a temporary directory"),
                             "set TMPDIR to a directory that you can write to");
    /* Counting costs a little, and more with some settings, so the verdict does without. */
    struct run_wishes wishes = {settings, trials->is_direct, phase != PHASE_CONFIRM};
    for (const struct tunable *const *row = tunables; *row; row++)
        if (!trials->tunable || *row == trials->tunable)
            (*row)->prepare(hints, &wishes);

    struct child_request request = {command, hints_environment(hints), trials->input_fd, limit,
                                    INFINITY};
    bool counts_cpu = options->clock == TUNE_CPU;
    if (counts_cpu && phase != PHASE_BASELINE) {
        request.cpu_limit = limit;
        request.wall_limit = 3 * limit * trials->subject.stretch + 0.5;
    }
    request.wall_limit = fmin(request.wall_limit, options->budget - spent_now(trials));
    CLEANUP(child_free) struct child child = {0};
    TRY(child_run(&request, &child));
    if (child.was_suspended) {
        trials->spent_earlier -= child.wall_seconds;
        run->result.status = RUN_ABANDONED;
        return NULL;
    }
    if (!settings[0] && !child.was_stopped) {
        TRY(learn_from_baseline(trials, &child));
        TRY(find_knobs(trials, hints));
    }
    *run = (struct logged_run){
        .result = {status_of(trials, &child), counts_cpu ? child.cpu_seconds : child.wall_seconds},
        .wall_seconds = child.wall_seconds,
        .cpu_seconds = child.cpu_seconds,
        .spent = spent_now(trials),
        .stretch = trials->subject.stretch,
    };
    if (run->result.status == RUN_OK) {
        double stretch = child.wall_seconds / run->result.seconds;
        run->stretch += (stretch - run->stretch) / (phase == PHASE_BASELINE ? 1 : 4);
    }
    if (trials->tunable)
        trials->tunable->collect(hints_directory(hints), &run->result.statistics, NULL);
    return NULL;
}

static struct error *measure(struct trials *trials, enum phase phase, const char *settings,
                             double limit, struct logged_run *run)
{
    do
        TRY(measure_once(trials, phase, settings, limit, run));
    while (run->result.status == RUN_ABANDONED);
    return NULL;
}

static void account_for(struct trials *trials, const struct logged_run *run)
{
    trials->spent_earlier += fmax(0, run->spent - spent_now(trials));
    trials->subject.spent = run->spent;
    trials->subject.stretch = run->stretch;
    trials->runs++;
}

static struct run_result run_trial(struct subject *subject, enum phase phase,
                                   const struct point *point, double limit)
{
    struct trials *trials = CONTAINER_OF(subject, struct trials, subject);
    json_auto_t *settings = settings_json(&trials->space, point);
    struct logged_run run = {0};
    trials->count += phase == PHASE_SEARCH;
    if (!log_play_back(&trials->log, phase, settings, &run)) {
        AUTO(free) char *text = point_text(&trials->space, point);
        if (phase == PHASE_SEARCH && trials->count % 10 == 0 && !isatty(STDERR_FILENO))
            trials_tell(trials, "trial %zu, after %.0fs", trials->count, subject->spent);
        trials->error = measure(trials, phase, text, limit, &run);
        if (!trials->error && !child_interruption)
            trials->error = log_run(&trials->log, trials->count, phase, settings, &run);
    }
    if (trials->error || child_interruption)
        return (struct run_result){.status = RUN_ABANDONED};
    account_for(trials, &run);
    if (isfinite(subject->budget))
        progress_at((uint64_t)(subject->spent * 1e3), (uint64_t)(subject->budget * 1e3));
    else
        progress_at(trials->count, trials->options->search.max_trials);
    return run.result;
}

static void tell_of_better(struct subject *subject, const struct point *point, double speedup)
{
    struct trials *trials = CONTAINER_OF(subject, struct trials, subject);
    AUTO(free) char *text = point_text(&trials->space, point);
    trials_tell(trials, "trial %zu leads, at about %.2fx (unconfirmed): %s", trials->count, speedup,
                text);
}

struct error *trials_open(struct trials *trials, const struct tune_options *options)
{
    *trials = (struct trials){
        .subject = {&trials->space, run_trial, tell_of_better, options->budget, .stretch = 1},
        .options = options,
        .tunable = tunable_of_command(options->command),
        .input_fd = -1,
        .start_ns = now_ns(),
    };
    trials->is_direct = trials->tunable != NULL;
    child_catch_interruptions();
    bool is_silent = false;
    TRY(child_save_input(options->budget / 4, &trials->input_fd, &is_silent));
    if (is_silent)
        trials_tell(trials, "nothing came on standard input, so the command gets none; to give it "
                            "some, use < FILE");
    return log_open(&trials->log, options->log_path);
}

void trials_close(struct trials *trials)
{
    log_close(&trials->log);
    auto_close(&trials->input_fd);
    output_free(&trials->out.first);
    output_free(&trials->err.first);
    arena_free(&trials->space.storage);
    if (trials->error)
        error_free(trials->error);
}

struct error *trials_probe(struct trials *trials, double limit, struct logged_run *run)
{
    return measure(trials, PHASE_BASELINE, "", limit, run);
}

struct error *trials_log_probe(struct trials *trials, struct logged_run *run)
{
    json_auto_t *none = json_object();
    if (!log_play_back(&trials->log, PHASE_BASELINE, none, run))
        TRY(log_run(&trials->log, 0, PHASE_BASELINE, none, run));
    account_for(trials, run);
    return NULL;
}
