/* Interning: equal values share one copy, so that they compare by pointer or by index. */
#pragma once

#include "base/arena.h"
#include "base/u64map.h"

/* A zeroed pool is empty. */
struct string_pool {
    struct u64map by_hash;
    struct arena storage;
};

/* The NUL-ended copy of `text`, up to its first NUL or `length` bytes. */
NEVER_NULL const char *string_pool_add(struct string_pool *pool, const char *text, size_t length);

/* Adds it unless the pool has it, or has `limit` strings already. Returns whether it did. */
bool string_pool_admit(struct string_pool *pool, const char *text, size_t limit);

void string_pool_free(struct string_pool *pool);

/* Finds `item` in a VEC, or appends it, and gives its index. `index` is a u64map kept for that VEC
 * alone. Items compare by their bytes, so their type must have no padding. */
#define VEC_INTERN(vec, index, item)                                                               \
    (VEC_RESERVE(vec, 1), intern_item((vec).items, &(vec).count, index, item, sizeof *(item)))

uint32_t intern_item(void *items, size_t *count, struct u64map *index, const void *item,
                     size_t item_size);
