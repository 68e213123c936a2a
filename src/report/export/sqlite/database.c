#include "report/export/sqlite/database.h"

#include "base/text.h"

#include <sqlite3.h>

enum { ROWS_PER_INSERT = 32, MAX_BYTES = 2000000000 };

static bool check(struct database *database, int status)
{
    if (status == SQLITE_OK || status == SQLITE_DONE || database->error)
        return !database->error;
    if (status == SQLITE_FULL || (status & 0xff) == SQLITE_NOMEM || status == SQLITE_IOERR_NOMEM)
        database->error = error_suggest(
            error_new(
                "the database needs more memory than there is, or more than its limit of 2 GB"),
            "export a part of the profile, with --from, --to, --pid or --thread");
    else
        database->error =
            error_new("cannot build the database: %s", sqlite3_errmsg(database->handle));
    return false;
}

struct database database_new(void)
{
    struct database database = {0};
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* It takes a lock for each allocation. */
    check(&database, sqlite3_open_v2(":memory:", &database.handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    /* This keeps it in one piece, which can be written without a copy. */
    check(&database,
          sqlite3_deserialize(database.handle, "main", NULL, 0, 0,
                              SQLITE_DESERIALIZE_RESIZEABLE | SQLITE_DESERIALIZE_FREEONCLOSE));
    check(&database, sqlite3_file_control(database.handle, "main", SQLITE_FCNTL_SIZE_LIMIT,
                                          &(sqlite3_int64){MAX_BYTES}));
    sqlite3_extended_result_codes(database.handle, true);
    database_run(&database, "PRAGMA journal_mode = OFF");
    return database;
}

void database_free(struct database *database)
{
    sqlite3_finalize(database->full_insert);
    sqlite3_close(database->handle);
    VEC_FREE(database->pending);
    error_free(database->error);
}

static sqlite3_stmt *prepare_insert(struct database *database)
{
    AUTO(vec) text_buffer sql = {0};
    text_append(&sql, span_of("INSERT INTO "));
    text_append(&sql, span_of(database->table));
    for (size_t i = 0; i < database->pending.count; i++)
        text_append(&sql, span_of(!i ? " VALUES (?" : i % database->column_count ? ",?" : "),(?"));
    VEC_PUSH(sql, ')');
    sqlite3_stmt *insert = NULL;
    check(database, sqlite3_prepare_v2(database->handle, text_end(&sql), -1, &insert, NULL));
    return insert;
}

static int bind(sqlite3_stmt *insert, int place, const struct sql_cell *cell)
{
    return cell->is_null ? sqlite3_bind_null(insert, place)
           : cell->text  ? sqlite3_bind_text(insert, place, text_valid_utf8(cell->text), -1, free)
                         : sqlite3_bind_int64(insert, place, cell->number);
}

static void insert_pending(struct database *database, sqlite3_stmt *insert)
{
    for (size_t i = 0; i < database->pending.count && !database->error; i++)
        check(database, bind(insert, (int)i + 1, &database->pending.items[i]));
    if (!database->error)
        check(database, sqlite3_step(insert));
    sqlite3_reset(insert);
    database->pending.count = 0;
}

static void end_table(struct database *database)
{
    sqlite3_finalize(TAKE(database->full_insert));
    if (!database->pending.count)
        return;
    sqlite3_stmt *insert = prepare_insert(database);
    insert_pending(database, insert);
    sqlite3_finalize(insert);
}

void database_add_row(struct database *database, const char *table, const struct sql_cell *cells,
                      size_t count)
{
    if (table != database->table)
        end_table(database);
    database->table = table;
    database->column_count = count;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(database->pending, cells[i]);
    if (database->pending.count < ROWS_PER_INSERT * count)
        return;
    if (!database->full_insert)
        database->full_insert = prepare_insert(database);
    insert_pending(database, database->full_insert);
}

void database_run(struct database *database, const char *sql)
{
    end_table(database);
    if (!database->error)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

struct error *database_write(struct database *database, FILE *out)
{
    end_table(database);
    if (database->error)
        return TAKE(database->error);
    sqlite3_int64 size = 0;
    const uint8_t *bytes =
        must_allocate(sqlite3_serialize(database->handle, "main", &size, SQLITE_SERIALIZE_NOCOPY));
    fwrite(bytes, 1, (size_t)size, out);
    return NULL;
}
