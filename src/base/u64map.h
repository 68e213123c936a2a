/* A hash map from 64-bit keys to non-zero 64-bit values. A zeroed one is empty. */
#pragma once

#include "base/memory.h"

struct u64map_entry {
    uint64_t key, value; /* A value of 0 marks a free entry. */
};

struct u64map {
    struct u64map_entry *entries;
    size_t count, capacity;
};

static inline uint64_t hash_u64(uint64_t x)
{
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 32;
}

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline struct u64map_entry *u64map_probe(const struct u64map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, at = hash_u64(key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

/* 0 if the key is absent. */
static inline uint64_t u64map_get(const struct u64map *map, uint64_t key)
{
    return map->count ? u64map_probe(map, key)->value : 0;
}

void u64map_grow(struct u64map *map);

/* Where the key's value is. If that is 0 the key is new, and the caller must store a value before
 * it uses the map again. */
static inline uint64_t *u64map_slot(struct u64map *map, uint64_t key)
{
    if (3 * map->count >= 2 * map->capacity)
        u64map_grow(map);
    struct u64map_entry *entry = u64map_probe(map, key);
    map->count += !entry->value;
    entry->key = key;
    return &entry->value;
}

static inline void *u64map_get_pointer(const struct u64map *map, uint64_t key)
{
    return (void *)(uintptr_t)u64map_get(map, key);
}

static inline void u64map_set_pointer(struct u64map *map, uint64_t key, const void *value)
{
    *u64map_slot(map, key) = (uintptr_t)value;
}

void u64map_remove(struct u64map *map, uint64_t key);

/* Leaves the map empty and usable. */
void u64map_free(struct u64map *map);

/* Visits the entries in no particular order: for (size_t at = 0; (e = u64map_next(m, &at));) */
const struct u64map_entry *u64map_next(const struct u64map *map, size_t *at);
