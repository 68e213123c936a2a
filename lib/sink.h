/* A consumer of the registry's events. Each is one file in lib/sinks and one row in lib/sinks.c.
 * All its functions are called with the lock held. They never print, and errno is saved for them.
 */
#pragma once

#include "lib/description.h"

struct jbi_event {
    enum jb_event_kind kind;
    int64_t id;
    uint32_t index; /* Small, unique among live code, and reused: for a sink's own arrays. */
    uint32_t size;
    uint64_t start, time_ns;
    struct jbi_description description; /* It stays where it is until the unload is over. */
    uint64_t old_start;                 /* Of a move. */
    uint32_t patch_offset, patch_size;
    const void *bytes; /* Of a load or a patch, if the host handed them over. */
    const struct jb_jit_event
        *jit;              /* Of JB_EVENT_JIT, which may have no code and no description. */
    uint64_t parent_start; /* Of its parent, or 0. */
    bool is_replayed;      /* A load from before the sink was opened. */
    bool is_batched;       /* The flush does not follow at once. */
};

static inline bool jbi_event_is_wanted(const struct jbi_event *event, unsigned wants)
{
    return event->kind == JB_EVENT_PATCH ? wants & JB_WANT_PATCHES
                                         : event->kind != JB_EVENT_JIT || wants & JB_WANT_EVENTS;
}

enum { JBI_NEEDS_NO_REPLAY = 1 };

struct jbi_sink {
    const char *name; /* NULL if the host cannot switch it. */
    unsigned wants;   /* JB_WANT_ bits. See jbi_event_is_wanted. */
    /* Its output is per process. In a forked child it is closed, and opened at the first event. */
    bool is_per_process;
    bool needs_rules; /* While it is on, missing unwind rules are derived from the code. */

    /* Returns 0, after which it is told of all live code; JBI_NEEDS_NO_REPLAY; or an error, having
     * released what it took. */
    int (*open)(bool is_after_fork);
    /* With `is_inherited` we are in a forked child, and the files are the parent's: let go of them
     * without writing. */
    void (*close)(bool is_inherited);
    /* An error switches it off. The exception is -EFAULT from the first sink for a load that is not
     * replayed, which refuses that load. */
    int (*event)(const struct jbi_event *event);

    /* The rest may be NULL. */
    int (*flush)(void); /* After each call's events, or each batch's. */
    /* For a sink that comes on by itself; asked before each call's events, so it must be cheap.
     * When the answer changes it is opened afresh, or with 0 closed. */
    uint32_t (*demand)(void);
};

extern const struct jbi_sink jbi_jitdump_sink, jbi_perfmap_sink, jbi_vtune_sink, jbi_oprofile_sink;
extern const struct jbi_sink jbi_journal_sink, jbi_recorder_sink, jbi_listener_sink;
extern const struct jbi_sink jbi_gdb_sink;
extern const struct jbi_sink jbi_unwind_sink, jbi_stats_sink;
