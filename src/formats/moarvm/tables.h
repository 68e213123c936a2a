/* The rows of a MoarVM profile's seven tables, out of its SQL. */
#pragma once

#include "formats/moarvm/sql.h"

enum moar_table {
    MOAR_ROUTINES,
    MOAR_TYPES,
    MOAR_PROFILE,
    MOAR_GCS,
    MOAR_DEALLOCATIONS,
    /* These two are nearly all of a file, and refer to the others. */
    MOAR_CALLS,
    MOAR_ALLOCATIONS,
    MOAR_TABLE_COUNT,
};

enum { MOAR_MAX_COLUMNS = 32 };

/* The members are the columns, in MoarVM's order. Times are microseconds. */
union moar_row {
    struct sql_value columns[MOAR_MAX_COLUMNS];
    struct moar_routine {
        struct sql_value id, name, line, file;
    } routine;
    struct moar_type {
        struct sql_value id, name, extra_info, type_links;
    } type;
    struct moar_profile {
        struct sql_value total_time, spesh_time, thread_id, parent_thread_id, root_node,
            first_entry_time;
    } profile;
    struct moar_gc {
        struct sql_value time, retained_bytes, promoted_bytes, gen2_roots, stolen_gen2_roots, full,
            responsible, cleared_bytes, start_time, sequence_num, thread_id;
    } gc;
    struct moar_deallocation {
        struct sql_value gc_seq_num, gc_thread_id, type_id, nursery_fresh, nursery_seen, gen2;
    } deallocation;
    struct moar_call {
        struct sql_value id, parent_id, routine_id, osr, spesh_entries, jit_entries,
            inlined_entries, inclusive_time, exclusive_time, entries, deopt_one, deopt_all,
            rec_depth, first_entry_time, highest_child_id;
    } call;
    struct moar_allocation {
        struct sql_value call_id, type_id, spesh, jit, count, replaced;
    } allocation;
};

/* Where a statement's values go. Versions of MoarVM differ in their columns. */
struct moar_layout {
    size_t count, known_count;
    bool is_usual;
    uint8_t places[MOAR_MAX_COLUMNS]; /* MOAR_MAX_COLUMNS for a column that we do not know. */
};

struct moar_script {
    struct span text;
    void (*take_row)(struct moar_script *script, enum moar_table table, const union moar_row *row);

    struct moar_layout layouts[MOAR_TABLE_COUNT];
    bool is_created[MOAR_TABLE_COUNT];
    VEC(struct moar_stretch {
        enum moar_table table;
        struct span text;
    }) postponed;

    bool has_sure_sign; /* A table or a row has just the columns that MoarVM gives it. */
    bool is_cut_short;
    size_t second_profile_offset; /* Where reading stopped, or 0. */
    size_t skipped_count, first_skipped_offset;
};

/* Passes on the rows of the five small tables, and finds the other two. The caller has set `text`
 * and `take_row`, which may be NULL, and zeroed the rest. */
void moar_script_survey(struct moar_script *script);

/* After the survey, for MOAR_CALLS or MOAR_ALLOCATIONS. */
void moar_script_read(struct moar_script *script, enum moar_table table);

void moar_script_free(struct moar_script *script);

/* Whether the text starts like a profile. */
bool moar_script_is_recognised(struct span text);
