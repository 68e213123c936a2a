#include "base/u64map.h"

void u64map_grow(struct u64map *map)
{
    struct u64map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = xcalloc_table(grown.capacity, sizeof *grown.entries);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(map, &at));)
        *u64map_probe(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
}

void u64map_remove(struct u64map *map, uint64_t key)
{
    if (!u64map_get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(u64map_probe(map, key) - map->entries);
    /* Later entries of the run move back, so that no probe stops early at the hole. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        size_t home = hash_u64(map->entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void u64map_free(struct u64map *map)
{
    free(map->entries);
    *map = (struct u64map){0};
}

const struct u64map_entry *u64map_next(const struct u64map *map, size_t *at)
{
    while (*at < map->capacity) {
        const struct u64map_entry *entry = &map->entries[(*at)++];
        if (entry->value)
            return entry;
    }
    return NULL;
}
