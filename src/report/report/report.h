/* Where the time went, as text or JSON. */
#pragma once

#include "report/fields.h"
#include "report/ranking.h"

enum sort_order { SORT_BY_SELF, SORT_BY_TOTAL, SORT_BY_CALLS };

#define DEFAULT_MIN_PERCENT (-1.0)

struct report_options {
    enum grouping grouping;
    enum sort_order sort;
    const char *callers_of; /* A function's name or a pattern, or NULL. */
    const char *paths_to;   /* The same. */
    size_t limit;           /* A number of rows, NO_LIMIT or DEFAULT_LIMIT. */
    size_t depth;           /* A number of levels of a tree, NO_LIMIT or DEFAULT_LIMIT. */
    double min_percent;     /* The smallest total that is shown, or DEFAULT_MIN_PERCENT. */
    bool has_grouping;      /* It was asked for. Without it, allocations are shown in every way. */
    bool is_tree, is_json;
    /* The first two need a selection of traced calls. A tree or a search for paths overrides the
     * first. */
    bool shows_allocations, shows_gc, shows_threads;
};

struct error *report_print(const struct selection *selection, const struct report_options *options,
                           const struct terminal *out);

/* The tables of functions of a profile that has both samples and traced calls. */
void report_print_both(const struct selection *sampled, const struct selection *traced,
                       const struct report_options *options, const struct terminal *out);

/* One line of how many samples and traced calls there are. The caller frees it. */
char *report_summary(const struct selection *selection);
