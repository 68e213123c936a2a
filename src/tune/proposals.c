#include "tune/proposals.h"

#include <math.h>

enum { MAX_DRAWS = 200, TURNS_PER_JUMP = 3, FAILURES_TO_GIVE_UP = 2 };
#define FIRST_STEP 0.3
#define SHORTEST_STEP 0.02

void proposals_start(struct proposals *proposals)
{
    VEC_PUSH(proposals->tried, point_of_bases(proposals->space));
    for (size_t i = 0; i < 2 * proposals->space->count; i++)
        proposals->steps[i] = (struct step){1 / (1 + 0.04 * (double)i), FIRST_STEP, false};
}

void proposals_free(struct proposals *proposals)
{
    VEC_FREE(proposals->tried);
}

static bool is_new(const struct proposals *proposals, const struct point *point)
{
    VEC_FOR (tried, proposals->tried)
        if (points_are_equal(tried, point))
            return false;
    return true;
}

static bool applies(const struct suggestion *suggestion, const struct run_result *run)
{
    if (!suggestion->statistic)
        return true;
    if (strcmp(suggestion->statistic, "compile_share") == 0)
        return statistics_get(&run->statistics, "compile_ns") / 1e9 >=
               suggestion->at_least * run->seconds;
    return statistics_get(&run->statistics, suggestion->statistic) >= suggestion->at_least;
}

static struct point follow(const struct knob_space *space, const struct suggestion *suggestion,
                           struct point point)
{
    for (size_t i = 0; i < COUNT_OF(suggestion->moves) && suggestion->moves[i].knob; i++) {
        int at = knob_find(space, span_of(suggestion->moves[i].knob));
        if (at >= 0)
            point.values[at] = knob_fit(&space->knobs[at],
                                        fmax(point.values[at], 1) * suggestion->moves[i].factor);
    }
    return point;
}

/* The first suggestion that `from` calls for, and that `unlike` (which may be NULL) does not. */
static bool suggest(struct proposals *proposals, const struct measured *from,
                    const struct measured *unlike, unsigned most_failures, struct point *point)
{
    const struct suggestion *all = proposals->suggestions;
    for (int i = 0; all && i < MAX_SUGGESTIONS && all[i].moves[0].knob; i++) {
        if (proposals->failures[i] > most_failures || !applies(&all[i], &from->run) ||
            (unlike && applies(&all[i], &unlike->run)))
            continue;
        *point = follow(proposals->space, &all[i], from->point);
        if (is_new(proposals, point)) {
            proposals->suggestion = i;
            return true;
        }
    }
    return false;
}

static bool take_step(struct proposals *proposals, const struct point *from, struct point *point)
{
    for (int draws = 0; draws < MAX_DRAWS; draws++) {
        size_t chosen = 0;
        for (size_t i = 1; i < 2 * proposals->space->count; i++)
            if (proposals->steps[i].promise > proposals->steps[chosen].promise)
                chosen = i;
        struct step *step = &proposals->steps[chosen];
        const struct knob *knob = &proposals->space->knobs[chosen / 2];
        double old = from->values[chosen / 2], sign = chosen % 2 ? -1 : 1;
        double value = knob_value_at(knob, knob_position(knob, old) + sign * step->length);
        if (knob->choices)
            value = knob_random_value(knob, &proposals->seed);
        else if (value == old && knob->type != JB_KNOB_REAL)
            value = knob_fit(knob, old + sign);
        *point = *from;
        point->values[chosen / 2] = value;
        if (is_new(proposals, point)) {
            proposals->step = (int)chosen;
            return true;
        }
        step->promise *= knob->choices ? 0.9 : 0.6;
        step->length = fmax(SHORTEST_STEP, random_fraction(&proposals->seed) * 2 * FIRST_STEP);
    }
    return false;
}

/* Draws each knob anew with this chance, which finds gains that take several knobs at once. */
static bool jump(struct proposals *proposals, const struct point *from, double chance,
                 struct point *point)
{
    for (int draws = 0; draws < MAX_DRAWS; draws++) {
        *point = *from;
        for (size_t i = 0; i < proposals->space->count; i++)
            if (random_fraction(&proposals->seed) < chance)
                point->values[i] = knob_random_value(&proposals->space->knobs[i], &proposals->seed);
        if (is_new(proposals, point))
            return true;
    }
    return false;
}

static bool choose(struct proposals *proposals, const struct measured *best, struct point *point)
{
    if (proposals->is_random)
        return jump(proposals, &best->point, 1, point);
    if (proposals->has_lead && suggest(proposals, &proposals->lead, best, 0, point))
        return true;
    if (suggest(proposals, best, NULL, 0, point))
        return true;
    if (++proposals->turn % TURNS_PER_JUMP != 0 && take_step(proposals, &best->point, point))
        return true;
    /* What failed once may work now that other knobs have moved, or may have met bad luck. */
    if (proposals->turn % 2 == 0 && suggest(proposals, best, NULL, FAILURES_TO_GIVE_UP - 1, point))
        return true;
    return jump(proposals, &best->point, 0.4, point) || jump(proposals, &best->point, 1, point);
}

bool proposals_next(struct proposals *proposals, const struct measured *best, struct point *point)
{
    proposals->suggestion = proposals->step = -1;
    if (!choose(proposals, best, point))
        return false;
    VEC_PUSH(proposals->tried, *point);
    return true;
}

static void learn_of_step(struct step *step, struct step *back, enum effect effect)
{
    if (effect == EFFECT_BETTER) {
        step->promise = 3;
        *back = (struct step){1.2, step->length / 2, true}; /* It may have gone too far. */
    } else if (effect == EFFECT_WORSE) {
        step->promise *= 0.35;
        step->length = fmax(SHORTEST_STEP, step->length / 2);
        back->promise += back->is_tried ? 0 : 1; /* The knob matters. */
    } else {
        step->promise *= 0.3;
        step->length = fmin(1, step->length * 2);
    }
    step->is_tried = true;
}

void proposals_learn(struct proposals *proposals, const struct measured *best,
                     const struct measured *trial, enum effect effect)
{
    bool was_suggested = proposals->suggestion >= 0;
    proposals->has_lead = was_suggested && effect != EFFECT_BETTER && trial->run.status == RUN_OK;
    if (proposals->has_lead)
        proposals->lead = *trial;
    if (was_suggested && effect != EFFECT_BETTER)
        proposals->failures[proposals->suggestion]++;
    if (proposals->step >= 0) {
        learn_of_step(&proposals->steps[proposals->step], &proposals->steps[proposals->step ^ 1],
                      effect);
        return;
    }
    for (size_t i = 0; effect == EFFECT_BETTER && i < proposals->space->count; i++) {
        double old = best->point.values[i], value = trial->point.values[i];
        if (value != old)
            proposals->steps[2 * i + (value < old)].promise += 0.5;
    }
}
