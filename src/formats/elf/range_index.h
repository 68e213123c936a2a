/* Ranges that may nest, overlap or be empty, searched by position. 16 bytes each. */
#pragma once

#include "base/vec.h"

struct indexed_range {
    uint32_t start, end;
    uint32_t value;
    uint32_t outlasted_by; /* How many items back the nearest range with a later end is, or 0. */
};

/* Push the ranges, call range_index_build() once, and then search. */
struct range_index {
    VEC(struct indexed_range) ranges;
};

void range_index_build(struct range_index *index);

struct range_match {
    /* The ranges that share one start. If `end` is not 0, those of them that end there are the
     * innermost that hold the position. Otherwise none holds it, and these start last before it. */
    const struct indexed_range *first;
    size_t count;
    uint32_t end;
    uint32_t same_from, same_until; /* Where every position has this match. */
};

/* `count` is 0 before the first range. */
struct range_match range_index_find(const struct range_index *index, uint32_t position);
