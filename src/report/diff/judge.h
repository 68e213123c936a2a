/* What has changed between two profiles, and whether that fails a limit. */
#pragma once

#include "report/diff/comparison.h"

enum basis {
    BASIS_AUTO, /* Shares if the program seems to run for a set time. */
    BASIS_AMOUNTS,
    BASIS_SHARES,
};

#define DEFAULT_DRIFT_PERCENT 25.0

struct judge_options {
    enum basis basis;
    double drift_percent;
    const char *name; /* Only the functions that match it count, or NULL for all. */
};

/* Changes are ratios less 1. */
struct judgement {
    enum basis basis; /* Never the first. */
    bool is_exact;    /* Counts, which have no noise. */
    bool seems_timed;
    double unit[SIDE_COUNT]; /* Nanoseconds for each sample; 1 for other metrics, or if unknown. */
    double overall, overall_noise;
    enum verdict overall_verdict;
    double rest;       /* Of all that has not changed by itself. */
    double attributed; /* The sum of the changed rows' costs. */
    size_t change_count;
    const char *name;
};

/* Also sets the rows' verdicts. */
struct judgement diff_judge(struct comparison *comparison, const struct judge_options *options);

/* Why the new profile is over the limit, which the caller frees; or NULL. */
char *diff_excess(const struct comparison *comparison, const struct judgement *judgement,
                  double percent);

bool diff_row_is_wanted(const struct comparison *comparison, const char *name, uint32_t row);

/* +12.5% */
struct figure figure_change(double change);
