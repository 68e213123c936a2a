/* Asking what the JIT has done. <jitbeacon/jitbeacon.h> includes this, and its conventions hold.
 * docs/steering.md is the guide.
 *
 * The sink "stats" counts loads and jb_jit_report's events. The first snapshot or knob switches it
 * on; of the time before, it knows only the code that is still live. */
#ifndef JITBEACON_STATS_H
#define JITBEACON_STATS_H

#include <jitbeacon/jitbeacon.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library allocates the structs in this file, and only ever appends fields. No string is NULL.
 */

struct jb_totals {
    uint64_t compiles, loops, bridges; /* The first includes the others. */
    uint64_t guards, operations, code_bytes, compile_ns;
    uint64_t aborts, deoptimizations, guard_failures, frees;
    uint64_t executions; /* If the JIT counts them: see JB_WANT_COUNTS. */
};

struct jb_function_stats {
    const char *name, *file;
    const char *last_reason; /* Of its latest abort or deoptimisation. */
    uint32_t line;
    uint32_t live_units;
    struct jb_totals totals;
};

/* A compiled unit. */
struct jb_unit_stats {
    int64_t code, parent; /* The parent of a bridge, or 0. */
    const void *start;
    size_t size;
    const char *name, *file, *tier;
    uint32_t line;
    uint32_t unit; /* enum jb_unit */
    uint64_t number, time_ns;
    uint64_t guards, operations, guard_failures, executions;
};

struct jb_recent_event {
    uint64_t time_ns;
    struct jb_jit_event jit;
};

/* The state at one moment. It does not change, and depends on nothing else. */
struct jb_snapshot {
    uint64_t time_ns;  /* CLOCK_MONOTONIC */
    uint64_t since_ns; /* What its totals count from. */
    size_t unit_count, function_count, event_count, gone_count;
    const int64_t *gone;    /* In changes: the ids of units that were live before, and are not. */
    uint64_t missed_events; /* Too old to have been kept. */
    uint64_t flags;
    struct jb_totals totals; /* Of all functions. */
};

/* In `flags`. Past 16,384 functions, the idlest add up in one that is named "[others]". */
#define JB_SNAPSHOT_HAS_OTHERS 1u
/* In changes: too much has gone to be listed, so the units are all that are live. */
#define JB_SNAPSHOT_ALL_UNITS 2u

/* With `earlier`, it holds only the changes since that was taken, in time proportional to them: the
 * units that are new or have changed, what each function's totals have gained, and the new events.
 * A gain is modulo 2^64: it is -1 when a load that `earlier` counted turns out to be a
 * JB_UNIT_PART. `earlier` may itself be changes. Returns -ENOMEM, or -EINVAL. */
JB_API int jb_snapshot_take(const struct jb_snapshot *earlier, struct jb_snapshot **snapshot);
JB_API void jb_snapshot_free(struct jb_snapshot *snapshot);

/* Each gives NULL past the last. Events are oldest first. */
JB_API const struct jb_unit_stats *jb_snapshot_unit(const struct jb_snapshot *snapshot,
                                                    size_t index);
JB_API const struct jb_function_stats *jb_snapshot_function(const struct jb_snapshot *snapshot,
                                                            size_t index);
JB_API const struct jb_recent_event *jb_snapshot_event(const struct jb_snapshot *snapshot,
                                                       size_t index);

#ifdef __cplusplus
}
#endif

#endif
