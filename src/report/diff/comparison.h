/* Two profiles side by side: one row for each function, and one call tree. */
#pragma once

#include "report/call_tree.h"
#include "report/diff/match.h"
#include "report/diff/rhythm.h"

enum measure { MEASURE_SELF, MEASURE_TOTAL, MEASURE_COUNT };

/* Kinds of time, from the one that repeats best from run to run. */
enum work {
    WORK_SETTLED, /* Compiled for good; or native, where there is no JIT to speak of. */
    WORK_WARMING, /* In a lower tier, or in what generated code has called. */
    WORK_RUNTIME, /* Native, and not called by generated code: start-up, compilers, collectors. */
    WORK_KERNEL,
    WORK_COUNT,
};

enum verdict { VERDICT_SAME, VERDICT_MOVED, VERDICT_MORE, VERDICT_LESS, VERDICT_NEW, VERDICT_GONE };

static inline bool is_change(enum verdict verdict)
{
    return verdict > VERDICT_MOVED;
}

struct row_side {
    uint64_t amount[MEASURE_COUNT];
    struct rhythm rhythm[MEASURE_COUNT];
    const char *tier; /* The main one, or NULL. */
    double tier_share;
    double body_size; /* The mean over its frames. */
};

struct diff_row {
    struct row_side on[SIDE_COUNT];
    double moved[MEASURE_COUNT]; /* The share of the whole that may only have moved. */

    /* These are set by diff_judge. */
    enum verdict verdict;
    enum measure measure; /* The one that the verdict and what follows are about. */
    double change;        /* 0.1 is 10% more than the rest of the program would have it. */
    double cost;          /* The same as a share of the old program. */
    double noise;         /* A smaller rise would not count. NAN if none would. */
    double chance;        /* Of such a change by noise in any function. NAN if it is exact. */
};

struct diff_node {
    uint64_t self[SIDE_COUNT][WORK_COUNT];
    /* The nearest node above that is the outermost call of its function, and whether this is. */
    uint32_t outermost_above : 31, is_outermost : 1;
};

struct comparison {
    const struct selection *selections[SIDE_COUNT];
    struct matching matching;
    struct diff_row *rows; /* One for each match. */
    size_t row_count;
    struct call_tree tree; /* Its labels are rows. */
    struct diff_node *nodes;
    uint64_t span_ns[SIDE_COUNT]; /* From the first sample to the last, or 0. */
};

/* `filter` made both selections, which have one metric. */
struct comparison comparison_of(const struct selection *const selections[SIDE_COUNT],
                                const struct sample_filter *filter);
void comparison_free(struct comparison *comparison);

/* For comparison_of: sets the rows' `moved`. */
void comparison_find_moves(struct comparison *comparison);

static inline double comparison_share(const struct comparison *comparison, uint32_t row,
                                      enum side side, enum measure measure)
{
    return (double)comparison->rows[row].on[side].amount[measure] /
           (double)comparison->selections[side]->count;
}
