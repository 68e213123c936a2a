/* Copying the tables into the public structs. It is safe on any bytes that are not changing, since
 * the command uses it on another process's. */
#pragma once

#include "lib/stats/layout.h"

/* Where a function's totals were, and since when. */
struct jbi_function_place {
    uint64_t first_stamp;
    uint32_t slot;
};

/* One allocation holds it, its arrays and their strings. */
struct jbi_snapshot {
    struct jb_snapshot head;
    struct jb_unit_stats *units;
    struct jb_function_stats *functions;
    struct jb_recent_event *events;

    /* For finding the changes since. */
    struct jbi_function_place *places;
    int64_t *gone;
    uint64_t opened_ns, stamp, event_count, gone_count;
    struct jb_totals totals;
    struct jbi_baseline *baseline;
};

struct jbi_snapshot_request {
    const struct jbi_stats_tables *tables;
    size_t size;
    uint64_t units_after, rest_after; /* Stamps. With 0 it takes all. */
    size_t gone_capacity;
};

/* Totals are as in the tables. Returns -ENOMEM, or -EBADMSG if the tables are damaged. */
int jbi_snapshot_copy(const struct jbi_snapshot_request *request, struct jbi_snapshot **result);
