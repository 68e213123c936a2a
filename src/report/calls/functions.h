/* Traced calls by function. */
#pragma once

#include "report/calls/summary.h"

struct function_calls {
    struct call_sums sums;
    /* In the selection's metric. Recursion counts once, and the time of a folded call counts for
     * all that were open. */
    uint64_t self, total;
    uint32_t function;
};

typedef VEC(struct function_calls) function_calls_list;

/* The functions with any figure, in the profile's order. The caller frees the list. */
function_calls_list function_calls_of(const struct selection *selection);
