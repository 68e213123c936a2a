/* What is known of each thread, from its traced calls and from its samples. */
#pragma once

#include "report/calls/paths.h"
#include "report/calls/summary.h"

struct thread_facts {
    uint32_t thread;
    const struct traced_thread *traced; /* Or NULL. */
    const struct traced_path *origin;   /* Where it was started, or NULL. */
    uint64_t calls, time_ns;            /* Traced, and inside calls. */
    uint64_t samples, waiting_samples, first_sample_ns, last_sample_ns;
    call_path main_path; /* The longest that has more than half of it. It may be empty. */
    uint32_t main_node;  /* The same for threads whose main paths are. */
};

typedef VEC(struct thread_facts) thread_list;

/* The threads that the selection keeps, in the order in which they began. These have only `traced`
 * and `origin`, which cost next to nothing. */
thread_list threads_of(const struct selection *selection);

/* Fills in the rest, over the whole profile. A thread's main path is by its traced time, or failing
 * that by its calls, or else by its samples. */
void threads_measure(thread_list *threads, const struct profile *profile);

void threads_free(thread_list *threads);
