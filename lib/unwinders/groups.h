/* For unwinders that walk all registrations to remove one: neighbouring tables are registered
 * together, and an unloaded one is only blanked until its group is next replaced.
 *
 * Groups never interleave. New ones are published from the highest down, and then the old ones are
 * withdrawn from the lowest up. So at each moment, the highest group that starts at or below a live
 * address has its table, which is how libgcc searches. */
#pragma once

#include "lib/unwinders/search.h"
#include "lib/unwinders/table.h"

struct jbi_member {
    uint64_t start;
    uint32_t size;
    bool is_unloaded;
    struct jbi_code_table *table;
};

struct jbi_group_methods {
    /* Returns the registration, or NULL if there is no memory. */
    void *(*publish)(const struct jbi_symbols *symbols, const struct jbi_member *members,
                     size_t count);
    void (*withdraw)(const struct jbi_symbols *symbols, void *registration);
    /* NULL if a registration cannot grow. */
    void (*extend)(const struct jbi_symbols *symbols, void *registration,
                   struct jbi_code_table *table);
    /* Makes the unwinder pass over an entry that it still has. */
    void (*blank)(struct jbi_placed_fde *fde);
    /* With more live tables than this, a group is not replaced just to let go of a page. */
    size_t tidy_limit;
};

struct jbi_groups {
    const struct jbi_group_methods *methods;
    const struct jbi_symbols *symbols;
    struct jbi_buffer list; /* In order of address. */
    size_t live_count;
};

/* It overlaps no live table. If this succeeds, the groups own it. */
bool jbi_groups_add(struct jbi_groups *groups, struct jbi_code_table *table);

void jbi_groups_remove(struct jbi_groups *groups, struct jbi_code_table *table);
