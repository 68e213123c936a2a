/* An SQLite database that is built in memory and then written out whole. So there is never a
 * journal or a half-written file, and it can go down a pipe. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "formats/event.h"

#include <stdio.h>

struct sql_cell {
    bool is_null;
    int64_t number;
    const char *text; /* In place of the number. It need not be valid UTF-8. */
};

/* Above 2^63, a number is stored as the negative one with the same bits. */
static inline struct sql_cell number_cell(uint64_t number)
{
    return (struct sql_cell){.number = (int64_t)number};
}

static inline struct sql_cell number_cell_if(bool is_known, uint64_t number)
{
    return (struct sql_cell){.is_null = !is_known, .number = (int64_t)number};
}

/* These three give NULL for 0, NO_ID and "". */
static inline struct sql_cell nonzero_cell(uint64_t number)
{
    return number_cell_if(number, number);
}

static inline struct sql_cell id_cell(uint32_t id)
{
    return number_cell_if(id != NO_ID, id);
}

static inline struct sql_cell text_cell(const char *text)
{
    return (struct sql_cell){.is_null = !text || !*text, .text = text};
}

/* After a failure the functions do nothing, and database_write reports it. */
struct database {
    struct sqlite3 *handle;
    struct error *error;
    /* Rows go in many to a statement, which is three times as quick. */
    const char *table;
    size_t column_count;
    VEC(struct sql_cell) pending;
    struct sqlite3_stmt *full_insert;
};

struct database database_new(void);
void database_free(struct database *database);

void database_run(struct database *database, const char *sql);

/* ADD_ROW(database, "table", cell, ...). The texts must last until the next database_run. */
#define ADD_ROW(database, table, ...)                                                              \
    database_add_row(database, table, (struct sql_cell[]){__VA_ARGS__},                            \
                     COUNT_OF(((struct sql_cell[]){__VA_ARGS__})))

void database_add_row(struct database *database, const char *table, const struct sql_cell *cells,
                      size_t count);

struct error *database_write(struct database *database, FILE *out);
