/* Aligned columns that fit a terminal. Anywhere else, nothing is shortened or left out. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "report/terminal.h"

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_WORD,
    COLUMN_NAME,  /* Loses its parameter lists, then its namespaces or its middle. */
    COLUMN_PATH,  /* Loses its start. */
    COLUMN_PROSE, /* The last column. It loses nothing, and goes on in further lines. */
};

struct column {
    const char *title;
    enum column_kind kind;
    bool is_extra; /* Gives way, from the right, when names and paths would be cramped. */
};

struct cell {
    const char *lead, *text;
    enum style style;
};

/* A column whose cells are all empty is left out. */
struct table {
    const struct column *columns;
    size_t column_count;
    VEC(struct cell) cells;
    struct arena storage;
};

#define TABLE_OF(column_array)                                                                     \
    ((struct table){.columns = (column_array), .column_count = COUNT_OF(column_array)})
#define TABLE(variable, column_array)                                                              \
    CLEANUP(table_free) struct table variable = TABLE_OF(column_array)

/* Adds the next cell, row by row. `text` is copied and made printable. */
void table_add(struct table *table, enum style style, const char *text);

/* The same after a faint `lead` that is not shortened, such as the lines of a tree. */
void table_add_after(struct table *table, const char *lead, enum style style, const char *text);

void table_print(struct table *table, const struct terminal *out);
void table_free(struct table *table);
