/* The events of a call profiler. See event.h.
 *
 * A source numbers its names and its paths from 1, in order, over all its processes. Figures add
 * up: a live source sends what is new since it last did. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CALL_HOW_COUNT = 4, CALL_AGE_COUNT = 3 }; /* Of enum jb_how and enum jb_age. */

enum call_name_kind {
    CALL_NAME_FUNCTION, /* As a VM or a JIT named it. */
    CALL_NAME_NATIVE,   /* A symbol, mangled. Without one: "", or "[binary+0x10]". */
    CALL_NAME_TYPE,
    CALL_NAME_GC,     /* The frame of collections. This kind and the next need no strings. */
    CALL_NAME_FOLDED, /* The frame above the calls whose path is not known. */
};

/* No string is NULL. One that was sent with no name may be sent again, once that is known. */
struct call_name_event {
    uint32_t id, process;
    enum call_name_kind kind;
    uint32_t line;
    const char *name, *file;
    const char *library; /* A binary's path, a runtime's name, or "". */
};

/* Path `parent` with one more frame. With a parent of 0 it is a thread's root, and has no name. Two
 * paths may have the same frames. With a parent of NO_ID, its callers were lost. */
struct call_path_event {
    uint32_t id, parent, name, thread;
};

struct call_counts_event {
    uint32_t path;
    uint64_t entries[CALL_HOW_COUNT];
    /* Time on the clock while it was the innermost. The model takes `overhead_ns`, which is what
     * tracing added, from the sum, down to 0. */
    uint64_t self_ns, overhead_ns;
    uint64_t osr_count, deoptimization_count;
};

enum call_timing { TIMING_NONE, TIMING_SAMPLED, TIMING_EXACT };

/* Unlike the others, it replaces any earlier one for the thread. */
struct call_thread_event {
    uint32_t thread;
    uint32_t origin;       /* The path that started it, or 0. */
    uint32_t sharer_count; /* Not 0 if it stands for that many threads. */
    enum call_timing timing;
    uint64_t start_ns, end_ns; /* The end is 0 if it was not seen. */
    uint64_t optimizing_ns;    /* Spent by the VM's optimiser, if the source says. */
    uint64_t skipped_leaves, stale_leaves, folded_recursions, lost_calls;
};

/* Of the time under the thread's CALL_NAME_FOLDED frame, this share had the function open somewhere
 * on the stack. It replaces any earlier one for the thread and the name. */
struct folded_total_event {
    uint32_t thread, name;
    uint64_t open_ns, folded_ns;
};

struct allocations_event {
    uint32_t path, type;
    uint64_t count, bytes; /* The bytes are 0 if the source has none. */
    uint64_t avoided_count;
    uint64_t specialized_count, compiled_count; /* Of `count`, if the source says. */
};

struct deallocations_event {
    uint32_t thread, type;
    uint64_t counts[CALL_AGE_COUNT];
};

/* One run that began at the event's time, or the sum of `count` that are not listed singly. */
struct gc_event {
    uint32_t thread;
    uint32_t kind; /* enum jb_gc_kind, or 0. */
    uint64_t count, duration_ns, longest_ns;
    uint64_t kept_bytes, promoted_bytes, freed_bytes;
    uint64_t old_root_count; /* Old objects that point to young ones, if the source says. */
};
