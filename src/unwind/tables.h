/* Rules from unwind tables: the binary's, or those that a JIT announced. */
#pragma once

#include "unwind/address_space.h"

struct table_entry {
    struct jbi_fde fde;
    uint64_t address; /* The one asked for, as the entry counts. */
};

bool tables_find(const struct address_space *space, uint64_t address, struct table_entry *entry);

static inline bool tables_find_rule(const struct address_space *space, uint64_t address,
                                    struct jbi_rule *rule)
{
    struct table_entry entry;
    return tables_find(space, address, &entry) && jbi_cfi_rule(&entry.fde, entry.address, rule);
}
