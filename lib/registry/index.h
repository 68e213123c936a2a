/* The live entries by start address: a radix tree, 16 ways to a node, with nodes only where starts
 * differ. Entries are given by their index in the registry. */
#pragma once

#include "lib/registry/layout.h"

#define JBI_NO_ENTRY UINT32_MAX
enum { JBI_MAX_ENTRIES = 100 * 1000 * 1000 };

/* These three are for the lock's holder. After a reserve, one insert cannot fail. */
bool jbi_index_reserve(void);
void jbi_index_insert(uint32_t entry, uint64_t start);
void jbi_index_remove(uint64_t start);

/* The entry with the highest start at or below `address`. Without the lock the answer can be any
 * entry or none, but only if jbi_index_disturbances has changed meanwhile. */
uint32_t jbi_index_floor(uint64_t address);

/* Quicker, and mostly the same; but it can be any entry that has ever been live, or none. */
uint32_t jbi_index_guess(uint64_t address);

extern uint32_t jbi_index_removal_count __attribute__((visibility("hidden")));

static inline uint32_t jbi_index_disturbances(void)
{
    return JBI_LOAD(jbi_index_removal_count);
}
