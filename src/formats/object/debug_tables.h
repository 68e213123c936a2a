/* All that the DWARF of an image says about addresses, as flat tables: the functions, the calls
 * that were inlined into them, and the lines. Strings last as long as the tables and the image. */
#pragma once

#include "formats/dwarf/reader.h"
#include "formats/object/placed_image.h"

/* Holds up to the next row. Line 0 is code with no line, and also ends a sequence. */
struct debug_row {
    uint64_t address;
    const char *file;
    uint32_t line;
    uint32_t order; /* Among rows with one address, of which the last counts. */
};

/* An inlined call that has no linkage name, of a function that also has code of its own. */
struct debug_copy {
    uint32_t scope;
    struct dwarf_copy copy;
};

struct debug_tables {
    struct dwarf_reader reader;
    struct jbi_buffer scopes;    /* struct dwarf_scope, numbered from 1 across all units. */
    struct jbi_buffer ranges;    /* struct ranked_range, with its scope's number. */
    struct jbi_buffer innermost; /* struct boundary, likewise. */
    struct jbi_buffer rows, copies;
    uint64_t budget; /* How much more may be made of them. */
};

/* Fills zeroed tables with what is sound. False if memory ran out. */
bool debug_tables_read(struct debug_tables *tables, const struct placed_image *image);

static inline const struct dwarf_scope *debug_tables_scope(const struct debug_tables *tables,
                                                           uint32_t number)
{
    return (const struct dwarf_scope *)tables->scopes.data + number - 1;
}

void debug_tables_free(struct debug_tables *tables);
