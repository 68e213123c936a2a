/* What was put where in one address space, and when. Add everything, then ask.
 *
 * It is a segment tree over the ranges' end points whose nodes list entries in order of time, so a
 * lookup costs the same however often an address was reused. */
#pragma once

#include "base/vec.h"

struct timeline_entry {
    uint64_t start, end, time_ns;
    uint32_t value;
};

/* A zeroed timeline is empty. */
struct timeline {
    VEC(struct timeline_entry) entries; /* In order of time, once sealed. */
    VEC(uint64_t) points;
    size_t leaf_count;
    size_t first_used_node; /* Where code seldom overlaps, the nodes above the leaves are empty. */
    uint32_t *list_starts, *lists;
};

/* Of two entries with the same time, the one added later counts as later. */
void timeline_add(struct timeline *timeline, struct timeline_entry entry);
void timeline_seal(struct timeline *timeline);
void timeline_free(struct timeline *timeline);

/* The entries that cover an address, on either side of a moment. Each may be NULL. */
struct timeline_neighbours {
    const struct timeline_entry *current, *next;
};

struct timeline_neighbours timeline_find(const struct timeline *timeline, uint64_t address,
                                         uint64_t time_ns);

/* For each entry, the index of the first later one that overlaps it, or UINT32_MAX.
 * The caller frees the array. */
uint32_t *timeline_successors(const struct timeline *timeline);
