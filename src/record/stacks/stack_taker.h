/* The recorder's way from observations to a profile, for one sample of each thread. */
#pragma once

#include "model/builder.h"
#include "model/stack_dump.h"
#include "record/tracker.h"

struct stack_taker {
    struct profile_builder *builder;
    struct observations *queue;
    struct tracker *tracker;
    struct recorded_process *process; /* The caller's to adopt. Its memory must be frozen. */
    uint32_t sample_count;
};

struct stack_taker stack_taker_open(void);

/* Unwinds now, and reads no symbols yet. A second call for a thread replaces its stack. Returns
 * whether the stack is whole and has no inferred frame. */
bool stack_taker_take(struct stack_taker *taker, struct dumped_thread *thread,
                      const struct jbi_registers *registers, uint64_t time_ns);

/* Names the frames, and frees the taker. */
struct profile *stack_taker_finish(struct stack_taker *taker, const char *command);
