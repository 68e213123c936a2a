/* Finds the fastest settings, drops those that do not matter, and has the rest confirmed. */
#pragma once

#include "tune/confirm.h"

enum search_kind { SEARCH_GUIDED, SEARCH_RANDOM };

struct search_options {
    enum search_kind kind;
    uint32_t max_trials; /* 0 is for as long as it is worth it. */
    uint64_t seed;
    const struct suggestion *suggestions; /* May be NULL. */
};

struct search_result {
    struct point point; /* The bases, unless it is confirmed to be faster. */
    struct confirmation confirmation;
    size_t trials; /* Different settings that the search tried. */
    size_t trials_by_status[RUN_ABANDONED + 1];
    double baseline_seconds;
};

/* `baselines` are good runs without settings, at least one. */
struct search_result search(struct subject *subject, const struct search_options *options,
                            const struct run_result *baselines, size_t baseline_count);
