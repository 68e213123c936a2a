/* The samples of a comparison that no change accounts for yet. */
#pragma once

#include "report/diff/noise.h"

struct remainder {
    const struct comparison *comparison;
    double quantum; /* The amount that stands for one sample. */
    bool *is_aside; /* By node. */
    struct diff_tally (*rows)[MEASURE_COUNT];
    struct diff_tally (*rivals)[MEASURE_COUNT]; /* By number of namesakes. */
    struct diff_tally all;
};

/* It starts with all of them. */
struct remainder remainder_new(const struct comparison *comparison, double quantum);
void remainder_set_aside(struct remainder *left, uint32_t row, enum measure measure);
void remainder_free(struct remainder *left);
