#include "tune/tune.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "tune/child.h"
#include "tune/trials.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <xxhash.h>

/* With fewer runs there can be no trial and confirmation; with the second figure, a fair search. */
enum { LEAST_RUNS = 8, AMPLE_RUNS = 80, BASELINE_RUNS = 3 };

const char *const search_names[] = {[SEARCH_GUIDED] = "guided", [SEARCH_RANDOM] = "random", NULL};
const char *const tune_clock_names[] = {[TUNE_WALL] = "wall", [TUNE_CPU] = "cpu", NULL};

static struct error *probe(struct trials *trials, struct logged_run *runs, size_t *count)
{
    double budget = trials->options->budget;
    for (*count = 0; *count < BASELINE_RUNS;) {
        struct logged_run *run = &runs[(*count)++];
        TRY(trials_probe(trials, budget / 3, run));
        if (child_interruption)
            return NULL;
        bool was_stopped = run->result.status == RUN_STOPPED;
        if (!was_stopped && !trials->space.count)
            return error_suggest(
                error_new("the command ran no JIT with knobs to tune"),
                "tune knows PyPy, LuaJIT, and any JIT that calls jb_knob_declare and ends with "
                "exit(); a script must pass its environment on");
        /* The first run may have had to wait for the disk. */
        if (was_stopped ||
            (*count == 2 && fmin(runs[0].wall_seconds, run->wall_seconds) > budget / LEAST_RUNS))
            return error_suggest(
                error_new("one run takes %s%.2gs, which is too long for a budget of %gs",
                          was_stopped ? "over " : "", run->wall_seconds, budget),
                "give the command less work, or use --budget %.0f%s",
                ceil(run->wall_seconds * AMPLE_RUNS), was_stopped ? " or more" : "");
        if (*count == 2 && run->wall_seconds > budget / AMPLE_RUNS * 3)
            break;
    }
    return NULL;
}

/* Changes when a file that the command names has been edited. Of large data, the size must do. */
static uint64_t hash_of_files(char *const *command)
{
    enum { MAX_HASHED_BYTES = 16 << 20 };
    uint64_t hash = 0;
    for (struct stat status; *command; command++) {
        if (stat(*command, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        size_t size = 0;
        AUTO(free)
        char *text = status.st_size <= MAX_HASHED_BYTES ? file_read_text(*command, &size) : NULL;
        hash = XXH3_64bits_withSeed(text, text ? size : 0, hash + (uint64_t)status.st_size);
    }
    return hash;
}

/* All that must be the same for a log to be resumed. */
static json_t *header_json(const struct trials *trials)
{
    const struct tune_options *options = trials->options;
    json_t *command = json_array(), *knobs = json_object();
    for (char *const *word = options->command; *word; word++)
        json_array_append_new(command, string_json(*word));
    for (size_t i = 0; i < trials->space.count; i++) {
        const struct knob *knob = &trials->space.knobs[i];
        json_object_set_new(
            knobs, knob->name,
            json_pack("{sf sf sf}", "base", knob->base, "min", knob->min, "max", knob->max));
    }
    AUTO(free)
    char *fingerprint =
        xformat("%016" PRIx64, hash_of_files(options->command) ^
                                   (trials->out.varies ? 0 : trials->out.first.hash));
    json_auto_t *header = json_pack(
        "{ss so ss ss ss sI sb ss so}", "type", "start", "command", command, "runtime",
        trials->tunable->name, "search", search_names[options->search.kind], "time",
        tune_clock_names[options->clock], "seed", (json_int_t)options->search.seed,
        "ignores_output", options->ignores_output, "fingerprint", fingerprint, "knobs", knobs);
    /* As it will be read back, with its numbers rounded. */
    AUTO(free) char *text = must_allocate(json_dumps(header, TUNE_JSON_FLAGS));
    return json_loads(text, 0, NULL);
}

static void tell_of_start(const struct trials *trials, double seconds)
{
    trials_tell(trials, "%s, %zu knob%s; with its own settings the command takes %.3gs",
                trials->tunable->name, trials->space.count, trials->space.count == 1 ? "" : "s",
                seconds);
    if (trials->space.left_out)
        trials_tell(trials, "only the first %d knobs are tuned; mark others JB_KNOB_NOT_TUNED",
                    MAX_KNOBS);
    if (trials->out.varying_words && !trials->options->ignores_output)
        trials_tell(trials,
                    "words of its output that vary by themselves are not compared: %zu of %zu",
                    trials->out.varying_words, trials->out.first.words.count);
    if (json_array_size(trials->log.earlier))
        trials_tell(trials, "resuming after the %zu runs in %s; --fresh starts again",
                    json_array_size(trials->log.earlier), trials->log.path);
}

static char *shell_line(char *const *words)
{
    text_buffer line = {0};
    for (; *words; words++) {
        AUTO(free) char *word = text_shell_word(*words);
        text_append(&line, span_of(line.count ? " " : ""));
        text_append(&line, span_of(word));
    }
    return text_end(&line);
}

static void spell_out(const struct trials *trials, struct tune_result *result)
{
    const struct tunable *tunable = trials->tunable;
    char *const *command = trials->options->command;
    AUTO(free) char *settings = point_text(&trials->space, &result->search.point);
    if (tunable->option) {
        CLEANUP(arena_free) struct arena storage = {0};
        result->flags = xformat("%s%s", tunable->option, settings);
        if (trials->is_direct)
            result->command = shell_line(tunable_command(tunable, command, settings, &storage));
        return;
    }
    AUTO(hints_free) struct hints *hints = hints_new(command[0], command, environ);
    tunable->prepare(hints, &(struct run_wishes){.settings = settings});
    AUTO(free) char *value = text_shell_word(hints_our_value(hints, tunable->variable));
    AUTO(free) char *line = shell_line(command);
    result->flags = xformat("%s=%s", tunable->variable, value);
    result->command = xformat("%s %s", result->flags, line);
}

static json_t *result_json(const struct trials *trials, const struct tune_result *result)
{
    const struct search_result *found = &result->search;
    const struct confirmation *confirmed = &found->confirmation;
    bool helps = confirmed->is_faster;
    json_t *rejected = json_object();
    for (size_t status = RUN_STOPPED; run_status_names[status]; status++)
        json_object_set_new(rejected, run_status_names[status],
                            json_integer((json_int_t)found->trials_by_status[status]));
    return json_pack(
        "{so sf so? sf so? so? sf sf ss ss sI sI sI so so}", "settings",
        settings_json(&trials->space, &found->point), "speedup", helps ? confirmed->speedup : 1.0,
        "interval", helps ? json_pack("[ff]", confirmed->low, confirmed->high) : NULL, "confidence",
        CONFIDENCE, "flags", result->flags ? string_json(result->flags) : NULL, "command",
        result->command ? string_json(result->command) : NULL, "baseline_seconds",
        helps ? confirmed->baseline_seconds : found->baseline_seconds, "seconds",
        helps ? confirmed->seconds : found->baseline_seconds, "time",
        tune_clock_names[trials->options->clock], "runtime", trials->tunable->name, "trials",
        (json_int_t)found->trials, "runs", (json_int_t)result->runs, "pairs",
        (json_int_t)confirmed->pairs, "rejected", rejected, "log", string_json(trials->log.path));
}

static struct error *tune_with(struct trials *trials, struct tune_result *result)
{
    PROGRESS("tuning");
    struct logged_run probes[BASELINE_RUNS] = {0};
    struct run_result baselines[BASELINE_RUNS] = {0};
    size_t count = 0;
    TRY(probe(trials, probes, &count));
    if (child_interruption)
        return NULL;
    TRY(log_begin(&trials->log, header_json(trials), !trials->options->starts_afresh));
    tell_of_start(trials, probes[count - 1].result.seconds);
    /* To be played back, the search must start from what it started from before. */
    size_t earlier = log_count_baselines(&trials->log);
    count = earlier ? MIN(earlier, BASELINE_RUNS) : count;
    for (size_t i = 0; i < count; i++) {
        if (probes[i].result.seconds == 0)
            probes[i] = probes[0];
        TRY(trials_log_probe(trials, &probes[i]));
        baselines[i] = probes[i].result;
    }

    struct search_options options = trials->options->search;
    options.suggestions = trials->tunable->suggestions;
    result->search = search(&trials->subject, &options, baselines, count);
    if (trials->error || child_interruption)
        return TAKE(trials->error);
    result->runs = trials->runs;
    if (result->search.confirmation.is_faster)
        spell_out(trials, result);
    result->json = must_allocate(result_json(trials, result));
    return log_end(&trials->log, result->json);
}

struct error *tune(const struct tune_options *options, struct tune_result *result)
{
    CLEANUP(trials_close) struct trials trials;
    TRY(trials_open(&trials, options));
    TRY(tune_with(&trials, result));
    result->interruption = result->json ? 0 : child_interruption;
    return NULL;
}

void tune_result_free(struct tune_result *result)
{
    free(result->flags);
    free(result->command);
    json_decref(result->json);
}
