/* One thread's samples on their way to the profile. A sample whose outer frames were read from the
 * process afterwards waits here until a later one proves them, and is cut if none does. */
#pragma once

#include "record/stack_table.h"
#include "unwind/unwinder.h"

/* A zeroed one is ready. */
struct thread_samples {
    struct thread_history history; /* Its frames are tagged with the numbers of their stacks. */
    VEC(struct waiting_sample) waiting;
};

struct taken_sample {
    struct sample_event event; /* But for its stack and its inferred frames. */
    uint64_t time_ns, count;
    uint32_t process;
    struct unwound_stack user;
    const uint64_t *kernel_frames; /* Innermost first. */
    size_t kernel_frame_count;
};

/* The address that stands for a kernel frame in a stack. */
static inline uint64_t kernel_frame_address(const struct taken_sample *sample, size_t index)
{
    return sample->kernel_frames[index] - (index > 0);
}

void thread_samples_add(struct thread_samples *samples, struct stack_table *stacks,
                        const struct taken_sample *sample);

/* For a thread that has no more samples: gives up waiting for those that are overdue by now. */
void thread_samples_expire(struct thread_samples *samples, struct stack_table *stacks,
                           uint64_t time_ns);

/* Gives up waiting, and forgets the numbers of stacks. Call it before the table is emptied. */
void thread_samples_flush(struct thread_samples *samples, struct stack_table *stacks);

/* Flushes first. */
void thread_samples_free(struct thread_samples *samples, struct stack_table *stacks);
