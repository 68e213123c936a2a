#include "tune/search.h"

#include "tune/proposals.h"

#include <math.h>

enum { TRIALS_PER_REFRESH = 6, PATIENCE = 40, PATIENCE_PER_KNOB = 4, PAIRS_WANTED = 16 };

/* Gains and noise are differences of logarithms of times. */
#define LEAST_GAIN 0.02
#define CLEAR_GAIN 0.2

struct state {
    struct subject *subject;
    struct point base;
    struct measured best;
    double recent[3]; /* The best's latest times, since a machine's speed drifts. */
    double noise, repeats, baseline_seconds, speedup;
    bool is_abandoned;
};

static double best_seconds(const struct state *state)
{
    const double *t = state->recent;
    return fmax(fmin(t[0], t[1]), fmin(fmax(t[0], t[1]), t[2]));
}

static void note_time_of_best(struct state *state, double seconds)
{
    state->repeats = fmin(state->repeats + 1, 8);
    double difference = fmin(fabs(log(seconds / state->recent[0])), 0.3);
    state->noise += (difference - state->noise) / state->repeats;
    memmove(state->recent + 1, state->recent, 2 * sizeof *state->recent);
    state->recent[0] = seconds;
}

static struct run_result run(struct state *state, enum phase phase, const struct point *point,
                             double limit)
{
    if (state->is_abandoned)
        return (struct run_result){.status = RUN_ABANDONED};
    struct run_result result = state->subject->run(state->subject, phase, point, limit);
    state->is_abandoned = result.status == RUN_ABANDONED;
    return result;
}

/* Past this a run cannot win. The slack lets a near miss give its statistics. */
static double hopeless_seconds(const struct state *state)
{
    return best_seconds(state) * (1.3 + 2 * state->noise) + 0.02;
}

/* Returns the time. A best that turns out to go wrong now and then loses its place. */
static double repeat_best(struct state *state)
{
    struct run_result again =
        run(state, PHASE_REPEAT, &state->best.point, 10 * state->baseline_seconds + 2);
    if (again.status == RUN_OK) {
        note_time_of_best(state, again.seconds);
        return again.seconds;
    }
    if (state->subject->spent < state->subject->budget) {
        state->best.point = state->base;
        state->recent[0] = state->recent[1] = state->recent[2] = state->baseline_seconds;
        state->speedup = 1;
    }
    return best_seconds(state);
}

/* One good run may be luck, or a quiet spell, so both sides run again. Sets the trial's time to
 * what it is then thought to be. */
static enum effect judge(struct state *state, struct measured *trial)
{
    if (trial->run.status != RUN_OK)
        return EFFECT_WORSE;
    double gain = log(best_seconds(state) / trial->run.seconds);
    if (gain < fmax(LEAST_GAIN, state->noise / 2))
        return gain < -0.05 - 2 * state->noise ? EFFECT_WORSE : EFFECT_NONE;
    bool is_clear = gain > CLEAR_GAIN + 4 * state->noise;
    double rival = is_clear ? best_seconds(state) : repeat_best(state);
    struct run_result again = run(state, PHASE_REPEAT, &trial->point, 1.3 * rival + 0.02);
    if (again.status != RUN_OK) {
        trial->run.status = again.status;
        return EFFECT_NONE;
    }
    trial->run.seconds = sqrt(trial->run.seconds * again.seconds);
    gain = log(fmin(rival, best_seconds(state)) / trial->run.seconds);
    return again.seconds < rival && gain >= fmax(LEAST_GAIN, state->noise / 2) ? EFFECT_BETTER
                                                                               : EFFECT_NONE;
}

static size_t count_changes(const struct state *state, size_t *changed)
{
    size_t count = 0;
    for (size_t i = 0; i < state->subject->space->count; i++)
        if (state->best.point.values[i] != state->base.values[i])
            changed[count++] = i;
    return count;
}

/* Whether runs that take this long leave enough of the budget for the confirmation. */
static bool has_time_for(const struct state *state, double seconds)
{
    const struct subject *subject = state->subject;
    double pair = (state->baseline_seconds + best_seconds(state)) * subject->stretch;
    double kept = fmax((LEAST_PAIRS + 1) * pair, fmin(PAIRS_WANTED * pair, 0.35 * subject->budget));
    return !state->is_abandoned &&
           subject->spent + seconds * subject->stretch + kept < subject->budget;
}

static bool has_time_for_trial(const struct state *state)
{
    size_t changed[MAX_KNOBS], count = count_changes(state, changed);
    double pruning = count > 1 ? 1.5 * (double)count * best_seconds(state) : 0;
    return has_time_for(state, 2 * best_seconds(state) + fmin(pruning, state->subject->budget / 8));
}

static void explore(struct state *state, const struct search_options *options,
                    struct search_result *result)
{
    const struct knob_space *space = state->subject->space;
    CLEANUP(proposals_free)
    struct proposals proposals = {.space = space,
                                  .suggestions = options->suggestions,
                                  .is_random = options->kind == SEARCH_RANDOM,
                                  .seed = options->seed};
    proposals_start(&proposals);
    size_t patience = PATIENCE + PATIENCE_PER_KNOB * space->count, last_gain = 0;
    struct measured trial;
    while (result->trials < (options->max_trials ? options->max_trials : last_gain + patience) &&
           (!result->trials || has_time_for_trial(state)) &&
           proposals_next(&proposals, &state->best, &trial.point)) {
        trial.run = run(state, PHASE_SEARCH, &trial.point, hopeless_seconds(state));
        enum effect effect = judge(state, &trial);
        proposals_learn(&proposals, &state->best, &trial, effect);
        result->trials++;
        result->trials_by_status[trial.run.status]++;
        if (effect == EFFECT_BETTER) {
            state->speedup *= best_seconds(state) / trial.run.seconds;
            state->best = trial;
            state->recent[0] = state->recent[1] = state->recent[2] = trial.run.seconds;
            last_gain = result->trials;
            if (state->subject->on_better)
                state->subject->on_better(state->subject, &trial.point, state->speedup);
        } else if ((result->trials - last_gain) % TRIALS_PER_REFRESH == 0) {
            /* Twice if it has changed, so that the median follows. */
            double before = best_seconds(state);
            if (fabs(log(repeat_best(state) / before)) > 0.1 && has_time_for_trial(state))
                repeat_best(state);
        }
    }
}

static bool is_as_fast(struct state *state, const struct point *point)
{
    double allowed = exp(fmax(LEAST_GAIN, fmin(state->noise / 2, 0.05)));
    struct run_result first = run(state, PHASE_PRUNE, point, hopeless_seconds(state));
    if (first.status != RUN_OK)
        return false;
    double rival = repeat_best(state);
    if (first.seconds <= fmin(rival, best_seconds(state)) * allowed)
        return true;
    struct run_result second = run(state, PHASE_PRUNE, point, hopeless_seconds(state));
    return second.status == RUN_OK &&
           fmin(first.seconds, second.seconds) <= fmin(rival, best_seconds(state)) * allowed;
}

/* Most settings do not matter, so they are dropped in groups that get smaller. */
static void prune(struct state *state)
{
    size_t changed[MAX_KNOBS], count = count_changes(state, changed);
    for (size_t group = MAX(count / 3, 1); group; group /= 2) {
        count = count_changes(state, changed);
        for (size_t end = count; end; end -= MIN(end, group)) {
            struct point point = state->best.point;
            for (size_t i = end - MIN(end, group); i < end; i++)
                point.values[changed[i]] = state->base.values[changed[i]];
            if (!has_time_for(state, 2 * best_seconds(state)))
                return;
            if (!points_are_equal(&point, &state->base) && is_as_fast(state, &point))
                state->best.point = point;
        }
    }
}

struct search_result search(struct subject *subject, const struct search_options *options,
                            const struct run_result *baselines, size_t baseline_count)
{
    double first = baselines[baseline_count - 1].seconds;
    struct state state = {.subject = subject,
                          .base = point_of_bases(subject->space),
                          .recent = {first, first, first},
                          .speedup = 1};
    state.best = (struct measured){state.base, baselines[baseline_count - 1]};
    for (size_t i = baseline_count - 1; i-- > 0;)
        note_time_of_best(&state, baselines[i].seconds);
    state.baseline_seconds = best_seconds(&state);

    struct search_result result = {.point = state.base, .baseline_seconds = state.baseline_seconds};
    explore(&state, options, &result);
    prune(&state);
    if (state.is_abandoned || points_are_equal(&state.best.point, &state.base))
        return result;
    result.confirmation =
        confirm(subject, &state.best.point, state.baseline_seconds, ~options->seed);
    if (result.confirmation.is_faster)
        result.point = state.best.point;
    return result;
}
