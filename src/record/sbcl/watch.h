/* SBCL announces nothing, but its code describes itself. So each function is read from the process
 * when a sample first has it, and nothing is set in, or loaded into, the program. */
#pragma once

#include "unwind/unwinder.h"

struct recorded_process;
struct sbcl_watch;

/* Once a round, before its samples. */
void sbcl_poll(struct recorded_process *process);

/* Before a sample is unwound: announces the Lisp code that its frame pointers lead to, which spares
 * the unwinder from reading that code. */
void sbcl_name_callers(struct recorded_process *process, const struct thread_snapshot *snapshot);

/* Afterwards: announces all the Lisp code in a stack that was sampled at `time_ns`. `checked_ns` is
 * the thread's, and starts as 0. */
void sbcl_name_frames(struct recorded_process *process, const struct unwound_stack *stack,
                      uint64_t time_ns, uint64_t *checked_ns);

void sbcl_inherit(struct recorded_process *child);
void sbcl_watch_free(struct sbcl_watch *watch);
