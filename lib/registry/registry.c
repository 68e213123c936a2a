#include "lib/registry/registry.h"

struct jbi_pool jbi_hints;
static uint32_t free_entries; /* An index plus 1. Each links to the next by its `size`. */

static void count_change(void)
{
    JBI_STORE(jbi_registry.change_count, jbi_registry.change_count + 1);
}

uint64_t jbi_registry_prepare(const struct jbi_buffer *description)
{
    struct jbi_pool *entries = &jbi_registry.entries;
    if (!free_entries && entries->count < JBI_MAX_ENTRIES &&
        jbi_pool_grow(&jbi_hints, entries->count + 1, sizeof(int32_t)) &&
        jbi_pool_grow(entries, entries->count + 1, sizeof(struct jbi_entry)))
        free_entries = entries->count;
    return free_entries && jbi_index_reserve() ? jbi_block_new(description) : 0;
}

uint32_t jbi_registry_add(uint64_t block, uint64_t start, uint32_t size, uint64_t time_ns)
{
    uint32_t index = free_entries - 1;
    struct jbi_entry *entry = jbi_entry_at(index);
    JBI_STORE(entry->description, block); /* First: a load would make a new page fault twice. */
    free_entries = entry->size;
    JBI_STORE(*jbi_hint_at(index),
              (int32_t)(((uintptr_t)jbi_block_words(block) - (uintptr_t)entry) / 8));
    JBI_STORE(entry->size, size);
    JBI_STORE(entry->start, start);
    JBI_STORE(entry->time_ns, time_ns);
    JBI_STORE(entry->generation, entry->generation + 1);
    jbi_index_insert(index, start);
    count_change();
    return index;
}

void jbi_registry_remove(uint32_t index)
{
    struct jbi_entry *entry = jbi_entry_at(index);
    JBI_STORE(entry->generation, entry->generation + 1);
    jbi_index_remove(entry->start);
    jbi_block_free(entry->description);
    JBI_STORE(entry->size, free_entries);
    free_entries = index + 1;
    count_change();
}

void jbi_registry_lift(uint32_t index)
{
    jbi_index_remove(jbi_entry_at(index)->start);
}

void jbi_registry_place(uint32_t index, uint64_t start, uint64_t time_ns)
{
    struct jbi_entry *entry = jbi_entry_at(index);
    JBI_STORE(entry->time_ns, time_ns);
    JBI_STORE(entry->start, start);
    jbi_index_insert(index, start);
    count_change();
}

uint32_t jbi_registry_find_id(int64_t id)
{
    uint32_t index = (uint32_t)id - 1;
    if (id <= 0 || index >= jbi_registry.entries.count)
        return JBI_NO_ENTRY;
    uint32_t generation = jbi_entry_at(index)->generation;
    return generation % 2 && jbi_code_id(index, generation) == id ? index : JBI_NO_ENTRY;
}

uint32_t jbi_registry_find_overlap(uint64_t start, uint32_t size)
{
    uint32_t index = jbi_index_floor(start + size - 1);
    const struct jbi_entry *entry = index == JBI_NO_ENTRY ? NULL : jbi_entry_at(index);
    return entry && entry->start + entry->size > start ? index : JBI_NO_ENTRY;
}
