/* Growable arrays. A zeroed VEC is empty. Growing one moves its items. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items. */
#define VEC_RESERVE(vec, extra)                                                                    \
    ((vec).items = vec_reserve((vec).items, (vec).count + (extra), &(vec).capacity,                \
                               sizeof(__typeof__(*(vec).items))))

#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec).items) pushed_ = __VA_ARGS__;                                            \
        VEC_RESERVE(vec, 1);                                                                       \
        (vec).items[(vec).count++] = pushed_;                                                      \
    } while (0)

/* Grows the array to at least `wanted` items; new ones are zero. */
#define VEC_GROW_TO(vec, wanted)                                                                   \
    ((vec).items = vec_grow_to((vec).items, (wanted), &(vec).count, &(vec).capacity,               \
                               sizeof(__typeof__(*(vec).items))))

/* `item` points to each item in turn. The body must not grow the array. */
#define VEC_FOR(item, vec)                                                                         \
    for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count;   \
         item++)

#define VEC_SORT(vec, compare)                                                                     \
    vec_sort((vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), compare)

#define VEC_FREE(vec) (free((vec).items), memset(&(vec), 0, sizeof(vec)))

/* `AUTO(vec) VEC(int) v = {0}` frees the items, which come first in every VEC. */
static inline void auto_vec(void *vec)
{
    void *items;
    memcpy(&items, vec, sizeof items);
    free(items);
}

/* For qsort comparators: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *vec_reserve(void *items, size_t wanted, size_t *capacity, size_t item_size)
{
    if (__builtin_expect(items && wanted <= *capacity, 1))
        return items;
    size_t doubled = *capacity ? 2 * *capacity : 8;
    *capacity = wanted > doubled ? wanted : doubled;
    return xreallocarray(items, *capacity, item_size);
}

static inline void *vec_grow_to(void *items, size_t wanted, size_t *count, size_t *capacity,
                                size_t item_size)
{
    char *grown = vec_reserve(items, wanted, capacity, item_size);
    if (wanted > *count) {
        memset(grown + *count * item_size, 0, (wanted - *count) * item_size);
        *count = wanted;
    }
    return grown;
}

static inline void vec_sort(void *items, size_t count, size_t item_size,
                            int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
