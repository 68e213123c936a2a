/* One code's .eh_frame, with absolute pointers, for an unwinder to keep. Unwinders go on reading an
 * entry after they drop their lock, so it stays where it is while the code lives. */
#pragma once

#include "lib/buffer.h"

struct jbi_code_table {
    uint64_t start;
    uint32_t code_size, size; /* The terminator is not counted. */
    void *attachment;         /* For the unwinder's own use. */
    uint8_t entries[];        /* They are followed by JBI_TABLE_END_BYTES zeros. */
};

enum { JBI_TABLE_END_BYTES = 12 };

/* How an FDE starts there. */
struct jbi_placed_fde {
    uint32_t length, cie_distance;
    uint64_t start, size;
};

/* Release it with free(). NULL if there is no memory. */
struct jbi_code_table *jbi_code_table_new(uint64_t start, uint32_t code_size,
                                          const struct jbi_buffer *entries);

/* The FDE after `fde`, or with NULL the first. NULL at the end. */
struct jbi_placed_fde *jbi_code_table_next(struct jbi_code_table *table,
                                           const struct jbi_placed_fde *fde);

#define JBI_FOR_EACH_FDE(fde, table)                                                               \
    for (struct jbi_placed_fde *fde = NULL; ((fde) = jbi_code_table_next(table, fde));)
