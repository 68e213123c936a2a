/* Fills the tables that docs/sqlite.md describes. An id is the profile's own index. */
#pragma once

#include "model/compiles.h"
#include "report/export/export.h"
#include "report/export/sqlite/database.h"

struct sqlite_export {
    struct database *database;
    const struct profile *profile;
    const struct sample_filter *filter;
    const struct compiles *compiles;
    /* By enum metric. NULL where the filter keeps nothing, or the profile has nothing. */
    struct selection *selections[METRIC_COUNT];
    const struct selection *traced; /* One that says which paths are kept; NULL if none is. */
};

/* Lists of statements, ended by NULL. */
extern const char *const sqlite_tables[], *const sqlite_indexes[], *const sqlite_views[];

void sqlite_add_stacks(const struct sqlite_export *export);
void sqlite_add_samples(const struct sqlite_export *export);
void sqlite_add_code(const struct sqlite_export *export);
void sqlite_add_calls(const struct sqlite_export *export);

static inline struct sql_cell moment_cell(const struct profile *profile, uint64_t time_ns)
{
    return number_cell_if(time_ns, elapsed_ns(profile, time_ns));
}

static inline struct sql_cell stack_cell(uint32_t stack)
{
    return number_cell_if(stack >= STACK_ROOT_COUNT, stack);
}

static inline bool sqlite_keeps_path(const struct sqlite_export *export,
                                     const struct traced_path *path)
{
    return export->traced && selection_keeps(export->traced, path->thread, path->stack);
}
