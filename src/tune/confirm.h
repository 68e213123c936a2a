/* Whether settings are really faster. A search favours lucky runs, so none of its runs is used. */
#pragma once

#include "tune/subject.h"

enum { LEAST_PAIRS = 3, MOST_PAIRS = 24 };
#define CONFIDENCE 0.99

struct confirmation {
    bool was_tried, is_faster;
    enum run_status status; /* Of the run that ended it, if one did. */
    size_t pairs;
    /* With at least LEAST_PAIRS. They are geometric means. */
    double speedup, low, high, baseline_seconds, seconds;
};

/* `baseline_seconds` is a rough figure, which tells a hang. */
struct confirmation confirm(struct subject *subject, const struct point *point,
                            double baseline_seconds, uint64_t seed);
