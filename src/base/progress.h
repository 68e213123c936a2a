/* One line on a terminal that says what long work is being done, and how far it is.
 *
 *     PROGRESS("writing %s", path);
 *     for (size_t i = 0; i < count; i++)
 *         progress_at(i, count);
 *
 * A thread of its own draws the line, so a loop pays two stores, and work that cannot say how far
 * it is shows its time. Tasks are begun and ended by one thread, and the innermost is shown. */
#pragma once

#include "base/memory.h"

#include <stdatomic.h>

/* Until this is called nothing is shown; nor afterwards, unless standard error is a terminal and
 * half a second has passed. */
void progress_enable(void);

/* A task that lasts to the end of the scope. The line is erased when the outermost ends. */
#define PROGRESS(...) CLEANUP(progress_end) struct progress_task task_ = progress_begin(__VA_ARGS__)

struct progress_task {
    char *outer_label;
    uint64_t outer_done, outer_total;
};

PRINTF_LIKE(1) struct progress_task progress_begin(const char *format, ...);
void progress_end(struct progress_task *task);

extern _Atomic uint64_t progress_done, progress_total;

/* How far the innermost task is, in any unit. */
static inline void progress_at(uint64_t done, uint64_t total)
{
    atomic_store_explicit(&progress_done, done, memory_order_relaxed);
    atomic_store_explicit(&progress_total, total, memory_order_relaxed);
}

/* Put these around a message. The first erases the line. */
void progress_pause(void);
void progress_resume(void);

/* Erases the line for good, since results are on their way to the terminal. */
void progress_disable(void);
