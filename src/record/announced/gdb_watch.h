/* The images that a process registers for debuggers, as a source of code.
 *
 * The list has no times and may be long. So each round reads only its new entries; an old one is
 * checked when its code is sampled, and a few more are checked in turn. */
#pragma once

#include "record/announced/executors.h"
#include "record/announced/gdb_finder.h"
#include "record/announced/image_loads.h"
#include "unwind/unwinder.h"

struct paused_walk {
    uint32_t list;
    uint64_t entry;
};

/* A zeroed one is ready. */
struct gdb_watch {
    struct gdb_finder finder;
    struct range_map images;      /* By the address of their entry. */
    struct range_map files;       /* Those that have code, by the address of their file. */
    struct u64map sightings;      /* By image. An inherited one may have none yet. */
    VEC(struct sighting *) ended; /* Their code is still in the address space. */
    VEC(struct paused_walk) paused;
    struct image_loads loads;
    struct executors executors;
    uint64_t next_in_turn;
    uint64_t looked_ns; /* When the last look began... */
    uint64_t whole_ns;  /* ...and the last that left no new entry unread. */
    uint64_t looked_before_ns;
    uint64_t changed_ns;                  /* When a look last saw a change. */
    uint64_t calm_from_ns, calm_until_ns; /* The last span in which looks saw none. */
    uint64_t cleared_ns; /* No code that has left the address space was there after this. */
    uint64_t lost_ns, shortest_life_ns; /* The last loss, and of those close to it. */
    uint64_t last_ended_entry;
    bool has_code;
};

void gdb_watch_inherit(struct recorded_process *child);

/* Reads what has changed. While recording, it leaves what would take too long to the next call. */
void gdb_watch_look(struct recorded_process *process);

/* Call it once the address space has the mapping. */
void gdb_watch_take_mapping(struct recorded_process *process, const struct mapping *mapping);

/* Takes a load from another source. Returns whether an image has that very code. */
bool gdb_watch_take_load(struct recorded_process *process, const struct event *event);

void gdb_watch_take_sample(struct recorded_process *process, const struct unwound_stack *stack,
                           uint64_t time_ns, uint64_t count);

/* After all other sources. */
void gdb_watch_finish(struct recorded_process *process);
