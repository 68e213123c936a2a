/* What history.c keeps, and replay.c reads. */
#pragma once

#include "model/live/call_ledger.h"
#include "model/live/history.h"
#include "model/live/standing.h"

/* A process or a thread. */
struct task {
    struct kept_event *birth;
    struct task *parent; /* A thread's process, or what a process was forked from. */
    size_t child_count;
    uint64_t active_ns, last_load_ns, last_fork_ns;
    bool is_settled, is_gone, has_calls;
    struct standing standing;
};

struct frame_node {
    uint64_t address;
    uint32_t parent; /* Counted from 1 in `stacks`; 0 in a root. */
    uint32_t process : 30, root : 2;
};

struct recent_sample {
    uint64_t time_ns;
    struct sample_event event; /* Its stack is counted from 1 in `stacks`. */
};

struct recent_event {
    uint64_t time_ns;
    struct kept_event *kept;
};

struct history {
    struct event_sink sink;
    bool (*is_running)(uint32_t id);
    VEC(struct kept_event *) lasting; /* The recording, its modules, symbols and notes. */
    struct u64map processes, threads; /* Tasks, by id. */
    struct u64map latest_of_pid;      /* The process that has it now. */
    VEC(struct recent_event) events;
    VEC(struct recent_sample) samples;
    VEC(struct frame_node) stacks;
    uint32_t old_stack_count;       /* The source has forgotten these. */
    VEC(uint32_t) stack_table_ends; /* Where in `stacks` it did so, each time. */
    struct standing_account account;
    size_t event_bytes;
    uint64_t horizon_ns, lost_samples;
    uint64_t unused_before_ns;
    bool has_dropped_code, is_for_replays;
    struct call_ledger calls;
    VEC(struct replay *) replays; /* Those that are open. */
};

/* Passes on an event that the history has just taken in. */
void replays_take(const struct history *history, const struct event *event);

static inline struct task *next_task(const struct u64map *map, size_t *at)
{
    const struct u64map_entry *entry = u64map_next(map, at);
    return entry ? (struct task *)entry->value : NULL;
}

static inline struct task *process_of(const struct history *history, uint32_t id)
{
    return u64map_get_pointer(&history->processes, id);
}
