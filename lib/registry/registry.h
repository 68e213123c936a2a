/* The live code. Its ranges never overlap. */
#pragma once

#include "lib/registry/index.h"
#include "lib/registry/pool.h"

extern struct jbi_registry jbi_registry __attribute__((visibility("hidden")));

static inline struct jbi_entry *jbi_entry_at(uint32_t index)
{
    return jbi_pool_item(&jbi_registry.entries, index, sizeof(struct jbi_entry));
}

/* For each entry, the distance to its description in units of 8 bytes, cut to 32 bits. These stay
 * in the cache, so a lookup can fetch the entry and its name at the same time. */
extern struct jbi_pool jbi_hints __attribute__((visibility("hidden")));

static inline int32_t *jbi_hint_at(uint32_t index)
{
    return jbi_pool_item(&jbi_hints, index, sizeof(int32_t));
}

/* ---- For the lock's holder ---- */

/* Takes all the memory that jbi_registry_add will need. Returns the description's block, or 0. */
uint64_t jbi_registry_prepare(const struct jbi_buffer *description);

/* The range must be free. Returns the entry's index. */
uint32_t jbi_registry_add(uint64_t block, uint64_t start, uint32_t size, uint64_t time_ns);
void jbi_registry_remove(uint32_t index);

/* A move: out of the index, and back in after jbi_index_reserve and clearing the new range. */
void jbi_registry_lift(uint32_t index);
void jbi_registry_place(uint32_t index, uint64_t start, uint64_t time_ns);

/* Each gives JBI_NO_ENTRY if there is none. */
uint32_t jbi_registry_find_id(int64_t id);
uint32_t jbi_registry_find_overlap(uint64_t start, uint32_t size);

/* ---- For anyone, a signal handler too ---- */

struct jbi_sighting {
    const struct jbi_entry *entry;
    uint32_t index, generation;
    uint64_t start;
    uint32_t size;
    struct jbi_description description;
};

/* What was read from the description counts only if the sighting still holds afterwards. */
bool jbi_registry_sight(uint64_t address, struct jbi_sighting *sighting);

static inline bool jbi_sighting_holds(const struct jbi_sighting *sighting)
{
    return JBI_LOAD(sighting->entry->generation) == sighting->generation;
}

int jbi_lookup(const void *address, struct jb_frame *frames, size_t frame_capacity, char *text,
               size_t text_capacity);
