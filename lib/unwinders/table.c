#include "lib/unwinders/table.h"

#include <stdlib.h>

struct jbi_code_table *jbi_code_table_new(uint64_t start, uint32_t code_size,
                                          const struct jbi_buffer *entries)
{
    struct jbi_code_table *table =
        entries->failed ? NULL : malloc(sizeof *table + entries->size + JBI_TABLE_END_BYTES);
    if (table) {
        *table = (struct jbi_code_table){start, code_size, (uint32_t)entries->size, NULL};
        memcpy(table->entries, entries->data, entries->size);
        memset(table->entries + entries->size, 0, JBI_TABLE_END_BYTES);
    }
    return table;
}

static size_t end_of(const struct jbi_code_table *table, const struct jbi_placed_fde *entry)
{
    return (size_t)((const uint8_t *)entry - table->entries) + sizeof entry->length + entry->length;
}

struct jbi_placed_fde *jbi_code_table_next(struct jbi_code_table *table,
                                           const struct jbi_placed_fde *fde)
{
    for (size_t at = fde ? end_of(table, fde) : 0; at < table->size;) {
        struct jbi_placed_fde *entry = (void *)(table->entries + at);
        if (entry->cie_distance)
            return entry;
        at = end_of(table, entry);
    }
    return NULL;
}
