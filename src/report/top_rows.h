/* The first few of many rows, without sorting them all. */
#pragma once

#include "base/vec.h"

#define NO_LIMIT SIZE_MAX

/* Sorts a VEC, and keeps at most its first `limit` items. */
#define VEC_KEEP_TOP(vec, limit, compare)                                                          \
    ((vec).count =                                                                                 \
         keep_top((vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), limit, compare))

size_t keep_top(void *items, size_t count, size_t item_size, size_t limit,
                int (*compare)(const void *, const void *));
