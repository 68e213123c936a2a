/* What a call profiler counted. Its paths are stacks of the profile, like those of samples, so
 * every view of stacks serves both. Their frames have a function and no code, and no sample shares
 * them. */
#pragma once

#include "base/vec.h"
#include "formats/call_event.h"

#define GC_FRAME_NAME "[gc]"
#define FOLDED_FRAME_NAME "[folded]"

/* Several may have the same thread and stack. */
struct traced_path {
    uint32_t thread;
    uint32_t stack; /* ROOT_THREAD for what happened outside any call. */
    uint64_t entries[CALL_HOW_COUNT];
    uint64_t self_ns; /* Without the profiler's own cost. */
    uint64_t osr_count, deoptimization_count;
};

struct traced_thread {
    struct call_thread_event facts; /* With the profile's own indexes; no origin is NO_ID. */
    uint64_t overhead_ns;           /* What was taken out of its paths. */
};

/* A function's total time is that of its stacks outside FOLDED_FRAME_NAME, plus these. */
struct folded_total {
    uint32_t thread, function;
    uint64_t total_ns;
};

struct call_moment {
    uint64_t time_ns;
    uint32_t path, thread; /* The path is the innermost of the thread from then on. */
};

struct gc_run {
    uint64_t start_ns;
    struct gc_event facts;
};

/* The events in these tables have the profile's own indexes. */
struct calls {
    VEC(struct traced_path) paths;
    VEC(struct traced_thread) threads;             /* Each that these tables refer to, in order. */
    VEC(const char *) types;                       /* Interned, and each name once. */
    VEC(struct allocations_event) allocations;     /* Each path and type once, */
    VEC(struct deallocations_event) deallocations; /* and each thread and type. */
    VEC(struct gc_run) gc_runs;                    /* In order of time. */
    VEC(struct folded_total) folded_totals;
    VEC(struct call_moment) moments;       /* By thread, and then by time. */
    uint32_t gc_function, folded_function; /* Or NO_ID. */
    uint32_t first_frame; /* The frames of paths come last, one for each function. */

    uint64_t time_ns, call_count; /* Time outside any call is left out, and a GC is no call. */
    uint64_t allocation_count, allocated_bytes;
};
