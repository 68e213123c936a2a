#include "report/diff/rhythm.h"

#include "base/vec.h"

#include <math.h>

enum { PHASES = 8, BATCHES = 64, LONG_GAP_RANK = 5, FEWEST_SAMPLES = 30, FEWEST_STEPS = 4 };

/* How many batches the assumption of independent samples is worth. */
#define PRIOR_STEPS 4.0

/* The distance between its distribution over the phases of the run and the other samples', less
 * what chance gives. */
static double separation_of(const uint32_t *places, size_t count, size_t sample_count)
{
    double in_phase[PHASES] = {0}, own = (double)count, others = (double)(sample_count - count);
    for (size_t i = 0; i < count; i++)
        in_phase[(uint64_t)places[i] * PHASES / sample_count]++;
    double distance = 0, phase = (double)sample_count / PHASES;
    for (size_t i = 0; i < PHASES; i++)
        distance += fabs(in_phase[i] / own - (phase - in_phase[i]) / others) / 2;
    double by_chance = (PHASES - 1) / (2 * M_PI) * (1 / own + 1 / others);
    return sqrt(fmin(fmax(distance * distance - by_chance, 0), 1));
}

/* A pause that ends a round of the program, and is not just an interruption. */
static uint32_t long_gap(const uint32_t *places, size_t count)
{
    uint32_t longest[LONG_GAP_RANK] = {0};
    for (size_t i = 1; i < count; i++) {
        uint32_t gap = places[i] - places[i - 1] - 1;
        for (size_t rank = 0; rank < LONG_GAP_RANK && gap > longest[LONG_GAP_RANK - 1]; rank++) {
            uint32_t shorter = MIN(gap, longest[rank]);
            longest[rank] = MAX(gap, longest[rank]);
            gap = shorter;
        }
    }
    return MAX(longest[LONG_GAP_RANK - 1] / 3, 1);
}

/* From 0 for one long stretch, to 1 for as many as independent samples would make. */
static double choppiness(const uint32_t *places, size_t count, size_t sample_count)
{
    double stretches = 1;
    for (size_t i = 1; i < count; i++)
        stretches += places[i] > places[i - 1] + 1;
    double by_chance = (double)count * (1 - (double)count / (double)sample_count);
    return fmin(stretches / by_chance, 1);
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Batches are whole rounds, so the program's own pattern is not taken for noise. Only neighbours
 * are compared and the largest steps are capped, so neither are its phases. */
static double dispersion_of(const uint32_t *places, size_t count, size_t sample_count)
{
    double steps[BATCHES], last_own = 0, last_length = 0;
    size_t step_count = 0, start = 0;
    uint32_t gap = long_gap(places, count);
    for (size_t i = 1; i < count; i++) {
        double own = (double)(i - start), length = places[i] - places[start];
        if (places[i] - places[i - 1] <= gap || length * BATCHES < (double)sample_count)
            continue;
        if (last_length > 0) {
            double share = (own + last_own) / (length + last_length);
            double step = own / length - last_own / last_length;
            steps[step_count++] =
                step * step / (share * (1 - share) * (1 / length + 1 / last_length));
        }
        last_own = own;
        last_length = length;
        start = i;
    }
    double choppy = choppiness(places, count, sample_count);
    if (step_count < FEWEST_STEPS)
        return fmin(0.1 + 2 * choppy, 1);
    qsort(steps, step_count, sizeof *steps, ascending);
    double cap = 25 * steps[3 * step_count / 4], sum = 0, n = (double)step_count;
    for (size_t i = 0; i < step_count; i++)
        sum += fmin(steps[i], cap);
    /* An estimate from few batches is itself unsure, which calls for a margin. */
    double dispersion = (sum * (1 + 4 / n) + PRIOR_STEPS) / (n + PRIOR_STEPS);
    /* Short rounds can fall in step with the sampler, which looks regular but is biased. */
    return fmax(dispersion, 0.05 + 0.3 * choppy);
}

struct rhythm rhythm_of(const uint32_t *places, size_t count, size_t sample_count)
{
    if (!count || count == sample_count)
        return (struct rhythm){.dispersion = 1};
    return (struct rhythm){count < FEWEST_SAMPLES ? 1 : dispersion_of(places, count, sample_count),
                           separation_of(places, count, sample_count)};
}
