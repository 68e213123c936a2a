/* Rules from unwind tables: the binary's, or those that a JIT announced. */
#pragma once

#include "unwind/address_space.h"

struct table_entry {
    struct jbi_fde fde;
    uint64_t address; /* The one asked for, as the entry counts. */
};

bool tables_find(const struct address_space *space, uint64_t address, struct table_entry *entry);

/* For a sample of `time_ns`, in announced code that has been unloaded since. */
bool tables_find_ended_rule(const struct address_space *space, uint64_t address, uint64_t time_ns,
                            struct jbi_rule *rule);

static inline bool tables_find_rule(const struct address_space *space, uint64_t address,
                                    struct jbi_rule *rule)
{
    struct table_entry entry;
    return tables_find(space, address, &entry) && jbi_cfi_rule(&entry.fde, entry.address, rule);
}
