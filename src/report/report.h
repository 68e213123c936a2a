/* Where the time went, as text or JSON. */
#pragma once

#include "report/fields.h"
#include "report/ranking.h"

enum sort_order { SORT_BY_SELF, SORT_BY_TOTAL };

#define DEFAULT_MIN_PERCENT (-1.0)

struct report_options {
    enum grouping grouping;
    enum sort_order sort;
    const char *callers_of; /* A function's name or a pattern, or NULL. */
    size_t limit;           /* A number of rows, NO_LIMIT or DEFAULT_LIMIT. */
    size_t depth;           /* A number of levels of a tree, NO_LIMIT or DEFAULT_LIMIT. */
    double min_percent;     /* The smallest total that is shown, or DEFAULT_MIN_PERCENT. */
    bool is_tree, is_json;
};

struct error *report_print(const struct selection *selection, const struct report_options *options,
                           const struct terminal *out);

/* One line of how many samples there are, and how good. The caller frees it. */
char *report_summary(const struct selection *selection);
