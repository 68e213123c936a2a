/* Noise has three sources: which moments were sampled; a JIT, a collector and a kernel that do not
 * do the same twice; and the machine's speed. The last cancels out between code that runs at the
 * same times, which is why a function is measured against the rest of its own run. */
#include "report/diff/noise.h"

#include <math.h>

/* Standard deviations of the ratio between two runs, for code that is spread over the whole run and
 * for code that runs at a time of its own. They come from repeated runs of several runtimes. */
static const struct {
    double spread, apart;
} variations[WORK_COUNT] = {
    [WORK_SETTLED] = {0.015, 0.065},
    [WORK_WARMING] = {0.04, 0.25},
    [WORK_RUNTIME] = {0.12, 0.3},
    [WORK_KERNEL] = {0.4, 0.7},
};

/* A collection or a stall that only one run has, as a share of the whole. */
#define ONE_BURST 0.005
/* The allowance for drift is for the worst case: so many times the usual. */
#define DRIFT_DEVIATIONS 5
#define USUAL_DRIFT 0.05
/* A slower machine slows some code more than other, by this part of the difference. */
#define UNEVEN_DRIFT 0.25
#define UNKNOWN_DISPERSION 2
#define FEWEST_TO_COMPARE_WITH 5
#define MOST_UNSETTLED 0.25
#define SAME_LOAD 0.01
#define ROUNDING 0.3
/* For each function: the allowances are wide, so most are steadier than they say. */
#define STEADY_BY_CHANCE 1.5
/* However steady the others were, a change well within the allowances is not one. */
#define LEAST_Z_AGAINST_STEADY 1.2

void diff_tally_add(struct diff_tally *to, const struct diff_tally *from, double factor)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (enum work work = 0; work < WORK_COUNT; work++)
            to->of[side][work] += factor * from->of[side][work];
    }
}

double diff_tally_sum(const struct diff_tally *tally, enum side side)
{
    double sum = 0;
    for (enum work work = 0; work < WORK_COUNT; work++)
        sum += tally->of[side][work];
    return sum;
}

static double unsettled_share(const struct diff_tally *tally)
{
    double all = diff_tally_sum(tally, SIDE_OLD) + diff_tally_sum(tally, SIDE_NEW);
    return 1 - (tally->of[SIDE_OLD][WORK_SETTLED] + tally->of[SIDE_NEW][WORK_SETTLED]) / all;
}

static double square(double x)
{
    return x * x;
}

/* The logarithm of the ratio of all the time. */
static double log_of_change(const struct conditions *conditions)
{
    return log(conditions->whole[SIDE_NEW] / conditions->whole[SIDE_OLD]) + conditions->log_rate;
}

double noise_surprise(const struct conditions *conditions, double scale)
{
    double expected = conditions->is_same_work ? 0 : log_of_change(conditions);
    return (log(scale) + conditions->log_rate - expected) / USUAL_DRIFT;
}

double noise_overall(const struct conditions *conditions, const struct diff_tally *all)
{
    double unsettled = 0, counting = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        unsettled = fmax(unsettled, 1 - all->of[side][WORK_SETTLED] / conditions->whole[side]);
        counting += 1 / conditions->whole[side];
    }
    return hypot(log1p(conditions->drift * (1 + 1.5 * unsettled)), 3 * sqrt(counting));
}

/* The logarithm of the rest's ratio. The program's own code and the runtime's each give one, and
 * the surer counts for more. Returns its variance. */
static double estimate_scale(const struct conditions *conditions, const struct subject *subject,
                             double *log_scale)
{

    double others = conditions->whole[SIDE_OLD] - diff_tally_sum(&subject->own, SIDE_OLD);

    double weights = 0, sum = 0;
    for (enum work work = WORK_SETTLED; work < WORK_COUNT; work += 2) {
        const double *old = &subject->rest.of[SIDE_OLD][work];
        const double *new = &subject->rest.of[SIDE_NEW][work];
        double a = old[0] + old[1], b = new[0] + new[1];
        if (fmin(a, b) < FEWEST_TO_COMPARE_WITH)
            continue;
        /* It has the subject's rhythm only as far as it is all that is not the subject. */
        double missing = square(fmax(1 - a / fmax(others, 1), 0));
        double dispersion = subject->rhythm.dispersion + UNKNOWN_DISPERSION * missing;
        double warming = hypot(variations[WORK_WARMING].spread,
                               subject->rhythm.separation * variations[WORK_WARMING].apart / 2);
        double variation = work == WORK_SETTLED ? hypot(warming * (old[1] + new[1]) / (a + b),
                                                        missing * variations[WORK_RUNTIME].apart)
                                                : variations[WORK_RUNTIME].apart;
        double weight = 1 / (dispersion * (1 / a + 1 / b) + square(variation));
        weights += weight;
        sum += weight * log(b / a);
    }
    *log_scale = weights > 0 ? sum / weights : 0;
    return weights > 0 ? 1 / weights : INFINITY;
}

/* The standard deviation between runs, as a part of the mean of the two. */
static double run_to_run(const struct conditions *conditions, const struct subject *subject,
                         double scale)
{
    double apart = subject->rhythm.separation, mean = 0, deviation = 0, bursty = 0;
    for (enum work work = 0; work < WORK_COUNT; work++) {
        double amount =
            (subject->own.of[SIDE_OLD][work] + subject->own.of[SIDE_NEW][work] / scale) / 2;
        double when_apart = variations[work].apart;
        if (work == WORK_SETTLED)
            when_apart *= conditions->drift / DRIFT_DEVIATIONS / USUAL_DRIFT;
        mean += amount;
        deviation += amount * hypot(variations[work].spread, apart * when_apart);
        bursty += work == WORK_SETTLED ? 0 : amount;
    }
    double whole = conditions->whole[SIDE_OLD];
    double burst = ONE_BURST * whole * apart * bursty / mean;
    return sqrt(square(deviation) + square(burst) + square(subject->moved * whole)) / mean;
}

/* The variance that comes of the subject's not having to follow the rest. */
static double scale_doubt(const struct conditions *conditions, const struct subject *subject,
                          double scale)
{
    double apart = subject->rhythm.separation;
    double speed =
        conditions->is_same_work ? log(scale) + conditions->log_rate : log_of_change(conditions);
    /* What is done once, such as starting up, does not grow with the rest, */
    double unscaled = apart * speed / 2;
    /* nor shrink where a busy machine leaves less for work that runs for a set time. */
    double starved = apart * conditions->log_load *
                     (unsettled_share(&subject->own) - unsettled_share(&subject->rest));
    double uneven = UNEVEN_DRIFT * fmin(fabs(speed), log1p(conditions->drift));
    return square(unscaled) + square(starved) + square(uneven);
}

/* Of the likelihood ratio for two counts, which holds for small ones too. */
static double deviance(double old, double new, double scale)
{
    double expected_old = (old + new) / (1 + scale);
    return 2 * ((old > 0 ? old * log(old / expected_old) : 0) +
                (new > 0 ? new *log(new / (expected_old * scale)) : 0));
}

/* A function that has really grown makes the whole run longer by as much. That is weak evidence,
 * and never counts for more than the shares show, but it is most of what there is for a function
 * that leaves little else to compare with. */
static double corroborate(const struct conditions *conditions, const struct subject *subject,
                          struct outcome outcome, double log_ratio)
{
    double share = diff_tally_sum(&subject->own, SIDE_OLD) / conditions->whole[SIDE_OLD];
    double implied = log1p(outcome.excess / conditions->whole[SIDE_OLD]);
    double seen = log_of_change(conditions) / implied;
    double usual = fmax(conditions->drift / DRIFT_DEVIATIONS, 0.01);
    if (!conditions->is_same_work || !(seen > 0) || seen > 2 || fabs(outcome.z) < 1.5)
        return outcome.z;
    return copysign(
        hypot(outcome.z, fmin(seen, 1) * fmin(fabs(log_ratio) * share, fabs(implied)) / usual),
        outcome.z);
}

struct outcome noise_test(const struct conditions *conditions, const struct subject *subject)
{
    double log_scale, scale_variance = estimate_scale(conditions, subject, &log_scale);
    double old = diff_tally_sum(&subject->own, SIDE_OLD),
           new = diff_tally_sum(&subject->own, SIDE_NEW);
    double scale = isinf(scale_variance) ? exp(-conditions->log_rate) : exp(log_scale);
    struct outcome outcome = {scale, new / scale - old, .error = INFINITY};
    if (isinf(scale_variance) || old + new <= 0)
        return outcome;
    scale_variance += scale_doubt(conditions, subject, scale);
    double mean = (old + new / scale) / 2, dispersion = subject->rhythm.dispersion;
    double between_runs = square(run_to_run(conditions, subject, scale));
    outcome.error = sqrt(dispersion * (1 + 1 / scale) / mean + between_runs + scale_variance);
    double counted = deviance(old, new, scale), log_ratio = log(new / scale / old);
    if (counted <= 0 || outcome.excess == 0)
        return outcome;
    /* Each source alone would give a z, on the scale that suits it. */
    outcome.z = copysign(1, outcome.excess) /
                sqrt(dispersion / counted + between_runs / square(outcome.excess / mean) +
                     scale_variance / square(log_ratio));
    outcome.z = corroborate(conditions, subject, outcome, log_ratio);
    return outcome;
}

double noise_unsteadiness(const struct conditions *conditions, const struct diff_tally *own,
                          double error)
{
    if (unsettled_share(own) > MOST_UNSETTLED)
        return 0;
    /* Counts that are equal may have differed by a part of a sample. */
    double old = diff_tally_sum(own, SIDE_OLD), new = diff_tally_sum(own, SIDE_NEW);
    return (square(log(new / old) + conditions->log_rate) + square(ROUNDING / old)) / square(error);
}

/* Noise, of the sampling or of the machine, would have moved the others too. How unlikely it is to
 * move them so little (Chernoff's bound for a chi-square) adds to the evidence. */
double noise_against_steady(const struct conditions *conditions, double z, double unsteadiness,
                            double count)
{
    /* On a busy machine, only the timed part of a program gets less of the processor. */
    bool is_comparable = conditions->is_same_work || fabs(conditions->log_load) < SAME_LOAD;
    if (!is_comparable || unsteadiness >= count || count < 1 || fabs(z) < LEAST_Z_AGAINST_STEADY)
        return z;
    double evidence = unsteadiness - count - count * log(unsteadiness / count);
    return copysign(sqrt(square(z) + fmax(evidence - STEADY_BY_CHANCE * count, 0)), z);
}

double normal_tail(double z)
{
    return erfc(fabs(z) / M_SQRT2);
}

double normal_bound(double chance)
{
    double z = sqrt(-2 * log(chance));
    for (int step = 0; step < 3; step++) /* Newton's, on the logarithm. */
        z += log(normal_tail(z) / chance) * normal_tail(z) / (sqrt(M_2_PI) * exp(-z * z / 2));
    return z;
}
