/* Disjoint address ranges with a value each. A copy costs nothing: the two maps share what neither
 * has changed, as a forked process shares its parent's memory. A zeroed map is empty. */
#pragma once

#include "base/memory.h"

/* A value starts with this, and is freed when nothing holds it any more. */
struct shared {
    size_t holders;
    void (*free)(struct shared *value);
};

static inline struct shared *shared_hold(struct shared *value)
{
    if (value)
        value->holders++;
    return value;
}

static inline void shared_release(struct shared *value)
{
    if (value && --value->holders == 0)
        value->free(value);
}

/* The `free` of a value that owns nothing. */
static inline void shared_free_plain(struct shared *value)
{
    free(value);
}

struct range {
    uint64_t start, end;
    struct shared *value;
};

struct range_map {
    struct range_node *root;
};

/* Puts the range in the place of whatever overlaps it; the rest of those ranges stays. */
void range_map_set(struct range_map *map, struct range range);
void range_map_erase(struct range_map *map, uint64_t start, uint64_t end);

/* The lowest range that ends after `address`, or NULL. Valid until the map changes. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);

static inline const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_next(map, address);
    return range && range->start <= address ? range : NULL;
}

struct range_map range_map_copy(const struct range_map *map);
void range_map_free(struct range_map *map);
