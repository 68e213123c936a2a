/* A JIT may pass one large section with each of its functions. When the same one comes twice in a
 * row, its FDEs are indexed, so that the rest need not each read all of it. */
#pragma once

#include "lib/unwind/cfi.h"

struct jbi_eh_index_row {
    uint64_t start;
    uint32_t offset; /* Of the FDE. */
    bool is_taken;
};

/* The FDEs that start in the code, valid until the next call; or NULL, if the section has to be
 * scanned. Call it with the lock held. */
const struct jbi_eh_index_row *jbi_eh_index_find(const struct jbi_table *section, uint64_t start,
                                                 uint64_t size, size_t *count);
