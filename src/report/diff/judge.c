#include "report/diff/judge.h"

#include "base/clock.h"
#include "report/diff/search.h"

#include <math.h>

/* An exact count that grew by less than this share of all fails no limit. */
#define SMALLEST_EXACT_COST 0.001

struct figure figure_change(double change)
{
    double percent = 100 * change;
    if (percent != 0 && fabs(percent) < 0.05)
        return figure_of("%c<0.1%%", percent > 0 ? '+' : '-');
    if (percent >= 1000)
        return figure_of("%+.0fx", change);
    return figure_of(percent == 0 ? "0%%" : "%+.*f%%", fabs(percent) < 99.95, percent);
}

bool diff_row_is_wanted(const struct comparison *comparison, const char *name, uint32_t row)
{
    const struct row_side *on = comparison->rows[row].on;
    return row >= STACK_ROOT_COUNT &&
           (on[SIDE_OLD].amount[MEASURE_TOTAL] || on[SIDE_NEW].amount[MEASURE_TOTAL]) &&
           (!name ||
            name_matches(name, match_function(&comparison->matching.matches.items[row])->name));
}

/* The logarithm of the ratio of the times by the clock. Where they are unknown, of the amounts. */
static double log_elapsed(const struct comparison *comparison, double overall)
{
    const uint64_t *spans = comparison->span_ns;
    return spans[SIDE_OLD] && spans[SIDE_NEW]
               ? log((double)spans[SIDE_NEW] / (double)spans[SIDE_OLD])
               : log1p(overall);
}

/* A program that runs for a set time gets as much of the processor as the machine can spare, and
 * the clock does not follow. */
static bool seems_timed(const struct comparison *comparison, double overall)
{
    double amount = log1p(overall), elapsed = log_elapsed(comparison, overall);
    /* On a busy machine the clock does not follow a small change in fixed work either. */
    bool is_left_behind = fabs(amount) > 0.2 && elapsed / amount < 0.5;
    return comparison->span_ns[SIDE_OLD] && (fabs(elapsed) < 0.02 || is_left_behind);
}

static void judge_counts(struct comparison *comparison, struct judgement *judgement)
{
    double old_whole = (double)comparison->selections[SIDE_OLD]->count;
    double scale = judgement->basis == BASIS_SHARES ? 1 + judgement->overall : 1;
    for (uint32_t i = 0; i < comparison->row_count; i++) {
        struct diff_row *row = &comparison->rows[i];
        double old = (double)row->on[SIDE_OLD].amount[MEASURE_SELF];
        double excess = (double)row->on[SIDE_NEW].amount[MEASURE_SELF] / scale - old;
        excess = fabs(excess) < 0.5 ? 0 : excess;
        row->change = excess / old;
        row->cost = excess / old_whole;
        row->noise = 0;
        row->verdict = excess == 0 ? VERDICT_SAME : verdict_of_change(comparison, i, excess);
    }
    judgement->rest = scale - 1;
}

static void judge_times(struct comparison *comparison, const struct judge_options *options,
                        struct judgement *judgement)
{
    double quantum = comparison->selections[SIDE_OLD]->metric == METRIC_TIME ? NS_PER_MS : 1;
    struct conditions conditions = {
        {(double)comparison->selections[SIDE_OLD]->count / quantum,
         (double)comparison->selections[SIDE_NEW]->count / quantum},
        log(judgement->unit[SIDE_NEW] / judgement->unit[SIDE_OLD]),
        log1p(judgement->overall) - log_elapsed(comparison, judgement->overall),
        options->drift_percent / 100,
        judgement->basis == BASIS_AMOUNTS,
    };
    struct diff_tally all;
    double scale = diff_search(comparison, &conditions, quantum, &all);
    judgement->rest = scale * exp(conditions.log_rate) - 1;
    judgement->overall_noise = expm1(noise_overall(&conditions, &all));
}

struct judgement diff_judge(struct comparison *comparison, const struct judge_options *options)
{
    const struct selection *old = comparison->selections[SIDE_OLD];
    const struct selection *new = comparison->selections[SIDE_NEW];
    bool is_sampled = old->metric == METRIC_SAMPLES;
    bool has_periods = is_sampled && old->profile->period_ns && new->profile->period_ns;
    struct judgement judgement = {
        .basis = options->basis,
        .is_exact = !is_sampled && old->metric != METRIC_TIME,
        .unit = {has_periods ? (double)old->profile->period_ns : 1,
                 has_periods ? (double)new->profile->period_ns : 1},
        .name = options->name,
    };
    double ratio = (double)new->count *judgement.unit[SIDE_NEW] /
                   ((double)old->count * judgement.unit[SIDE_OLD]);
    judgement.overall = ratio - 1;
    if (options->basis == BASIS_AUTO) {
        judgement.seems_timed = seems_timed(comparison, judgement.overall);
        judgement.basis =
            judgement.seems_timed || (is_sampled && !has_periods) ? BASIS_SHARES : BASIS_AMOUNTS;
    }
    for (uint32_t i = 0; i < comparison->row_count; i++)
        comparison->rows[i].noise = comparison->rows[i].chance = NAN;
    if (judgement.is_exact)
        judge_counts(comparison, &judgement);
    else
        judge_times(comparison, options, &judgement);
    if (judgement.basis == BASIS_AMOUNTS && fabs(log(ratio)) > log1p(judgement.overall_noise))
        judgement.overall_verdict = ratio > 1 ? VERDICT_MORE : VERDICT_LESS;
    for (uint32_t i = 0; i < comparison->row_count; i++) {
        if (is_change(comparison->rows[i].verdict) &&
            diff_row_is_wanted(comparison, options->name, i)) {
            judgement.change_count++;
            judgement.attributed += comparison->rows[i].cost;
        }
    }
    return judgement;
}

/* In floating point, 110 is a little over 10% more than 100. */
static bool is_over(double change, double percent)
{
    return 100 * change > percent + 1e-9;
}

char *diff_excess(const struct comparison *comparison, const struct judgement *judgement,
                  double percent)
{
    const struct diff_row *worst = NULL;
    for (uint32_t i = 0; i < comparison->row_count; i++) {
        const struct diff_row *row = &comparison->rows[i];
        if (row->verdict == VERDICT_MORE && is_over(row->change, percent) &&
            (judgement->name || row->cost >= SMALLEST_EXACT_COST) &&
            diff_row_is_wanted(comparison, judgement->name, i) &&
            (!worst || row->cost > worst->cost))
            worst = row;
    }
    if (worst) {
        const struct match *match = &comparison->matching.matches.items[worst - comparison->rows];
        return xformat("%s grew by %s", match_function(match)->name,
                       isinf(worst->change) ? "all that it has"
                                            : figure_change(worst->change).text + 1);
    }
    if (!judgement->name && judgement->overall_verdict == VERDICT_MORE &&
        is_over(judgement->overall, percent))
        return xformat("the program grew by %s", figure_change(judgement->overall).text + 1);
    if (is_over(judgement->attributed, percent))
        return xformat("the functions that changed add %s to the program",
                       figure_change(judgement->attributed).text + 1);
    return NULL;
}
