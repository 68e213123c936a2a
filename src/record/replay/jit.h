/* The jitdumps and perf maps of a replay. */
#pragma once

#include "formats/jitdump.h"
#include "record/replay/state.h"

struct jit_dump {
    char *marked_path;   /* As the process knew it. */
    char *path;          /* Where it is now, or NULL if it was not found. */
    const char *problem; /* Why not, if that is worth telling. */
    struct replayed_process *owner;
    uint64_t begin_ns, end_ns; /* Unless 0, what lies beyond is of another program with its pid. */
    struct jit_dump *next;     /* Of the same owner. */
    struct file_contents contents;
    uint64_t marker_ns; /* When it was mapped, or 0 if that was before perf came. */
    uint64_t first_ns, last_ns, load_count; /* On its own clock. */
    bool has_moves, counts_cycles;

    /* For the unwinder: its loads and moves, in order of time. */
    VEC(struct event) changes;
    size_t applied_count;
    struct arena tables;
    bool has_changes;
};

/* jit_files.c. Each returns whether the mapping was of its kind: a jitdump, or a function that
 * `perf inject` took from a jitdump that is still there. */
bool jit_take_marker(struct replay *replay, struct replayed_process *process,
                     const struct perf_record *record);
bool jit_take_injected(struct replay *replay, struct replayed_process *process,
                       const struct perf_record *record);

/* For a process that has no jitdump though it ran generated code. */
void jit_seek_unmarked_dump(struct replay *replay, struct replayed_process *process);

/* The path of the process's perf map, which the caller frees; or NULL. */
char *jit_find_map(struct replay *replay, const struct replayed_process *process);

/* Visits each record of a jitdump, without keeping the file in memory. */
void jit_walk_dump(const struct jit_dump *dump, jitdump_visit_fn *visit, void *context);

/* Whose code a load or move is: a forked child may write on in its parent's jitdump. */
struct replayed_process *jit_writer_of(const struct replay *replay, const struct jit_dump *dump,
                                       const struct event *event);

void jit_free_dumps(struct replay *replay);

/* jit_code.c: gives the profile all announced code, once the samples are in. Returns whether it
 * left out bodies that were in no stack. */
bool jit_report_code(struct replay *replay);

/* jit_memory.c: gives the unwinder the code that a process had at a moment. */
void jit_catch_up(struct replay *replay, struct replayed_process *process, uint64_t time_ns);
size_t jit_read_memory(struct target_memory *memory, uint64_t address, void *to, size_t size);
