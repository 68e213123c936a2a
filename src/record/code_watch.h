/* Keeps the bytes of sampled code in the profile: as announced, and as the process holds them, read
 * again while the code is hot. It reports what it read; model/code_readings.c judges whether that
 * was still the same code. */
#pragma once

#include "record/code_windows.h"
#include "unwind/unwinder.h"

/* Of one process. A zeroed one is empty. */
struct code_watch {
    VEC(struct live_code *) warm; /* Held. Those that have run since they were last read. */
    VEC(struct departed_code) departed;
    size_t old_departed_count; /* Those that were there at the last poll. */
    int64_t credit_bytes;      /* Samples earn it and reading spends it. */
    uint64_t sample_count, next_round_ns;
    bool has_hot_function;
    struct u64map function_samples; /* By function_key. */
    struct code_windows windows;
};

void code_watch_take_load(struct live_code *code, const char *name);

/* The code is in a stack, perhaps for the first time. `announced` is its bytes, or NULL. */
void code_watch_start(struct recorded_process *process, struct live_code *code,
                      const uint8_t *announced, uint64_t time_ns);

/* Events are read before samples, so code may have moved or gone by the time its first sample
 * comes. The first takes a load, move or unload before it is applied; the second, such a sample. */
void code_watch_note_departure(struct recorded_process *process, const struct event *event);
void code_watch_keep_departed(struct recorded_process *process, uint64_t address, uint64_t time_ns);

void code_watch_take_sample(struct recorded_process *process, const struct unwound_stack *stack,
                            uint64_t time_ns);

/* Takes EVENT_CODE_PATCH, and passes it on to the profile. */
void code_watch_take_patch(struct recorded_process *process, const struct event *event);

/* Reads again the code that is due. */
void code_watch_poll(struct recorded_process *process);

/* Reads all warm code a last time, if the process is still there to be read. */
void code_watch_last_look(struct recorded_process *process, bool may_be_alive);

/* After its last announcement. Keeps the unsampled bodies of its hot functions, and frees all. */
void code_watch_finish(struct recorded_process *process);
