/* What DWARF units say about addresses, as flat tables: the functions, the calls that were inlined
 * into them, and the lines. It knows nothing of where the DWARF came from. Strings last as long as
 * both the tables and the Dwarf. */
#pragma once

#include "lib/buffer.h"

#include <elfutils/libdw.h>

/* A function that has code, or one inlined call. Scopes are numbered from 1. */
struct debug_scope {
    const char *name; /* The linkage name if there is one. May be NULL, as may the files. */
    const char *file, *call_file;
    uint32_t line, call_line;
    uint32_t caller; /* A lower number; 0 for a function. */
};

struct debug_range {
    uint64_t start, end;
    uint32_t scope;
};

/* Holds up to the next row. Line 0 is code with no line, and also ends a sequence. */
struct debug_row {
    uint64_t address;
    const char *file;
    uint32_t line;
    uint32_t order; /* Among rows with one address, of which the last counts. */
};

/* A zeroed one, given a budget, is ready. */
struct debug_tables {
    struct jbi_buffer scopes, ranges, rows;
    /* Ranges that do not overlap, each with its innermost scope. */
    struct jbi_buffer innermost;
    uint64_t budget; /* How many more rows may be made. */
    void *paths;
    bool lacks_memory;
};

/* Adds what is sound in a unit, in one pass over its entries. */
void debug_tables_add_unit(struct debug_tables *tables, Dwarf_Die *unit);

/* Sorts the ranges and rows, and fills `innermost`. False if memory ran out at any point. */
bool debug_tables_finish(struct debug_tables *tables);

static inline const struct debug_scope *debug_tables_scope(const struct debug_tables *tables,
                                                           uint32_t number)
{
    return (const struct debug_scope *)tables->scopes.data + number - 1;
}

void debug_tables_free(struct debug_tables *tables);
