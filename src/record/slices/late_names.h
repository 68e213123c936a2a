/* Runtimes buffer what they announce, and some write it only at exit. This picks out the events
 * that come after a slice has ended and still bear on its samples. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "model/live/kept_event.h"

typedef VEC(struct kept_event *) kept_events;

/* A zeroed one is ready. */
struct late_names {
    struct u64map processes; /* Of the slice, by id. */
    size_t unnamed_count;    /* Of addresses in its stacks. */
    uint64_t end_ns;         /* 0 until the slice has ended. */
    kept_events events;
};

/* Takes each event of the slice and, once it has ended, each of the recording. */
void late_names_hear(struct late_names *late, const struct event *event);

void late_names_miss(struct late_names *late, uint32_t process, uint64_t address);

/* 0 if it is not in the slice. */
int late_names_pid_of(const struct late_names *late, uint32_t process);

/* Hands over the events that have been picked so far. */
kept_events late_names_take(struct late_names *late);

/* Emits and frees them. `sink` may be NULL. */
void kept_events_emit(kept_events *events, struct event_sink *sink);

void late_names_free(struct late_names *late);
