/* Keeps up with a process's executable mappings, of which ptrace tells nothing, and sees to it that
 * they reach the queue before the samples that need them. */
#pragma once

#include "record/ptrace/task.h"

struct watched_maps {
    struct observations *queue;
    struct range_map known;
    uint64_t main_stack; /* As in task_state. */
    uint64_t footprint;
    uint64_t read_ns, unchanged_ns; /* When they were last read, and last seemed the same. */
    uint64_t news_ns;               /* When there last was a new one. */
    uint64_t affordable_ns;         /* When the readings so far will have been paid for. */
    struct observations *held;      /* What waits for the next reading, or NULL. */
};

/* `parent` is the process that forked it, or NULL. */
void maps_init(struct watched_maps *maps, const struct watched_maps *parent,
               struct observations *queue, uint64_t time_ns);
void maps_free(struct watched_maps *maps);

/* Reads them if they may have changed. If that has cost too much of late, it is put off, and
 * observations are held back until a later call. `task` is any live thread; `pc` may be 0. */
void maps_check(struct watched_maps *maps, struct task *task, uint64_t pc);

/* The same, for when there will be no later chance. */
void maps_check_now(struct watched_maps *maps, struct task *task);

/* Every observation of the process goes through here. */
void maps_pass_on(struct watched_maps *maps, const struct observation *seen);
