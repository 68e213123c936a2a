/* Reads libjitbeacon's registry in another process or in a core. Nothing in it is trusted, and its
 * writer is never made to wait. See docs/library-formats.md. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "lib/description.h"
#include "lib/registry/layout.h"
#include "unwind/target_memory.h"

typedef VEC(uint64_t) registry_addresses;

/* If an ELF module starts at `module`, adds the registry of each copy of the library in it. */
void registry_find_in_module(struct target_memory *memory, uint64_t module,
                             registry_addresses *found);

/* False unless this copy serves its process. The caller checks the version. */
bool registry_read_header(struct target_memory *memory, uint64_t address,
                          struct jbi_registry *header);

struct registry_copy {
    /* By index. One that changed while it was being read, or cannot be read, is zeroed. */
    VEC(struct jbi_entry) entries;
    const uint32_t **descriptions; /* For each entry; NULL unless it is live and new. */
    struct arena storage;
    size_t changed_count, damaged_count;
};

/* `is_new` says which of the live entries need their description. */
void registry_copy(struct target_memory *memory, const struct jbi_registry *header,
                   bool (*is_new)(const void *context, uint32_t index,
                                  const struct jbi_entry *entry),
                   const void *context, struct registry_copy *copy);
void registry_copy_free(struct registry_copy *copy);

static inline bool registry_entry_is_live(const struct jbi_entry *entry)
{
    return entry->generation % 2;
}

/* Changes the word at `offset` in the registry of a live process from `old` to `wanted`. */
bool registry_set_word(int pid, uint64_t address, size_t offset, uint32_t old, uint32_t wanted);

static inline bool registry_set_control(int pid, uint64_t address, uint32_t old, uint32_t wanted)
{
    return registry_set_word(pid, address, offsetof(struct jbi_registry, control), old, wanted);
}
