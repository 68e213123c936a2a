/* A forked child may write on in the jitdump that it inherited. Each record bears its writer's pid,
 * and is that process's code, not the parent's. */
#pragma once

#include "formats/event.h"

#include "base/u64map.h"
#include "base/vec.h"

struct recorded_process;

struct heirs {
    struct u64map by_pid;           /* The descendants that can write to this process's files. */
    VEC(struct held_change *) held; /* From writers whose fork we may be yet to see. */
    int own_pid;                    /* Under which the ancestors know this process. */
};

/* For a process that has just been forked. */
void heirs_join(struct recorded_process *child);

/* Passes a change of code from a file of `owner` to the process that made it, now or shortly. */
void heirs_route(struct recorded_process *owner, const struct event *event);

/* Once a round: what no child has claimed in time is the owner's after all. */
void heirs_poll(struct recorded_process *owner);

/* The same at once, for what was written before we came. */
void heirs_settle(struct recorded_process *owner);

void heirs_finish(struct recorded_process *process);
