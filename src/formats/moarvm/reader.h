/* What the parts that turn rows into events share. */
#pragma once

#include "base/u64map.h"
#include "formats/event.h"
#include "formats/moarvm/tables.h"

enum { MAIN_THREAD_ID = 1, NS_PER_US = 1000, MAX_ID_GAP = 4096 };

/* MoarVM's times start from 0, which in an event means that the time is not known. */
enum { START_NS = 1000000000 };

/* Three years. A time that wrapped below zero is some 580 years. */
#define MAX_TIME_US INT64_C(100000000000000)

struct thread {
    int64_t id, parent_id; /* MoarVM's. */
    bool has_profile_row, has_calls;
    uint32_t root_path;
    uint64_t gc_ns;
    struct call_thread_event facts;
};

struct collection {
    uint64_t sequence, start_ns;
    bool is_full, is_responsible;
    struct gc_event facts;
};

struct place {
    uint32_t path, thread;
};

struct call {
    uint64_t id, parent_id;
    uint32_t name;
    struct call_counts_event counts;
};

typedef VEC(uint64_t) id_list;

struct reader {
    struct moar_script script;
    const char *path;
    struct event_sink *sink;
    uint32_t name_count, path_count;
    text_buffer name, file;

    /* By MoarVM's ids. A type has the size of an object in the upper half. */
    struct u64map routines, types;
    struct u64map threads_by_id, threads_by_root; /* An index plus 1. */
    VEC(struct thread) threads;
    VEC(struct collection) collections;
    VEC(struct deallocations_event) deallocations; /* Each type is an index into the next. */
    VEC(int64_t) deallocated_types;
    struct u64map deallocations_by_key, deallocated_types_by_id;

    VEC(struct place) places;     /* By the id of a call, */
    struct u64map far_places;     /* unless that would leave a large gap. */
    VEC(struct call) early_calls; /* Those that came before their callers. */

    uint64_t underflow_count, unnamed_count, repeated_count, orphan_count, stray_allocation_count;
};

static inline uint64_t count_of(struct sql_value value)
{
    return value.number > 0 ? (uint64_t)value.number : 0;
}

static inline uint64_t ns_of(struct sql_value time_us)
{
    return time_us.number <= MAX_TIME_US ? count_of(time_us) * NS_PER_US : 0;
}

/* events.c */
uint64_t moar_look_up(struct reader *r, enum call_name_kind kind, int64_t id);
struct place moar_add_path(struct reader *r, struct place parent, uint32_t name);
uint32_t moar_thread_with_id(struct reader *r, struct sql_value id);
uint32_t moar_thread_of_root(struct reader *r, uint64_t call_id);
struct place moar_root_of(const struct reader *r, uint32_t thread);

/* collections.c */
void moar_read_gc(struct reader *r, const struct moar_gc *row);
void moar_emit_collections(struct reader *r);
void moar_read_deallocation(struct reader *r, const struct moar_deallocation *row);
void moar_emit_deallocations(struct reader *r);

/* calls.c */
void moar_read_call(struct reader *r, const struct moar_call *row);
void moar_add_early_calls(struct reader *r);
void moar_read_allocation(struct reader *r, const struct moar_allocation *row);
