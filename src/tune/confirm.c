#include "tune/confirm.h"

#include <math.h>

/* Where the stack and heap happen to lie is worth this much, and other flags move them. */
#define LEAST_SPEEDUP 1.02

enum { PAIRS_BEFORE_LEAVING = 6 };

/* Student's t for CONFIDENCE, by the number of pairs. */
static const double t_of_pairs[MOST_PAIRS + 1] = {
    0,     0,     63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169, 3.106,
    3.055, 3.012, 2.977, 2.947, 2.921, 2.898, 2.878, 2.861, 2.845, 2.831, 2.819, 2.807,
};

struct confirmation confirm(struct subject *subject, const struct point *point,
                            double baseline_seconds, uint64_t seed)
{
    const struct point base = point_of_bases(subject->space), *sides[] = {&base, point};
    struct confirmation result = {.was_tried = true};
    double sums[2] = {0}, squares = 0, started = subject->spent;
    while (result.pairs < MOST_PAIRS) {
        /* Drawn by lot, so that no rhythm of the machine can favour one side. */
        size_t first = random_fraction(&seed) < 0.5;
        double logs[2] = {0};
        for (size_t turn = 0; turn < 2; turn++) {
            size_t side = first ^ turn;
            struct run_result run = subject->run(subject, PHASE_CONFIRM, sides[side],
                                                 side ? 10 * baseline_seconds + 2 : INFINITY);
            if (run.status == RUN_STOPPED && subject->spent >= subject->budget)
                return result;
            if (run.status != RUN_OK)
                return (struct confirmation){.was_tried = true, .status = run.status};
            logs[side] = log(run.seconds);
        }
        sums[0] += logs[0];
        sums[1] += logs[1];
        squares += pow(logs[0] - logs[1], 2);
        double count = (double)++result.pairs, gain = (sums[0] - sums[1]) / count;
        if (result.pairs < LEAST_PAIRS)
            continue;
        double variance = fmax(0, squares - count * gain * gain) / (count - 1);
        double margin = t_of_pairs[result.pairs] * sqrt(variance / count);
        result.speedup = exp(gain);
        result.low = exp(gain - margin);
        result.high = exp(gain + margin);
        result.baseline_seconds = exp(sums[0] / count);
        result.seconds = exp(sums[1] / count);
        result.is_faster = result.low > 1 && result.speedup >= LEAST_SPEEDUP;
        /* Leaving as soon as it looks faster would give chance many tries. It must be far beyond
         * doubt, or hopeless. */
        if (result.pairs >= PAIRS_BEFORE_LEAVING && (gain > 3 * margin || gain + margin / 3 < 0))
            break;
        if (subject->spent + (subject->spent - started) / count > subject->budget)
            break;
    }
    return result;
}
