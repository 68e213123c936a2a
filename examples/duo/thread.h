/* What each thread has of its own. Threads share the code, and no objects. */
#pragma once

#include "counters.h"

#include <setjmp.h>

/* An open `try`, on the machine's stack. A throw jumps to it, past the leaves of all calls between.
 */
struct handler {
    jmp_buf jump;
    struct handler *outer;
};

struct thread {
    int64_t *values;        /* The bottom of the stack. */
    struct jb_calls *calls; /* The profiler's, for the probes. */
    struct handler *handler;
    int64_t thrown;
    uint64_t start_ns;
    struct counters counters;
};

extern _Thread_local struct thread self;

/* Around all that a thread runs. `origin` is from jb_thread_origin. */
void thread_begin(const char *name, uint64_t origin);
void thread_end(void);

/* Starts the node's callee on a new thread, and gives that thread's number. */
primitive thread_spawn;
int64_t thread_join(int64_t number);
void thread_join_all(void);
bool thread_is_alone(void);

/* Of the threads that have ended. */
const struct counters *thread_totals(void);
