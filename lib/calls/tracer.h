/* A thread's part in tracing: which tree it counts in, and when the fast path may be used. */
#pragma once

#include "lib/calls/stack.h"

struct jbi_tracer {
    struct jb_calls fast; /* It has the running stack's frames, top, limit and serial. */
    struct jb_coroutine *running, own;
    struct jbi_tree *tree; /* It outlasts a pause. NULL if there has been none, or no room. */
    struct jbi_store *store;
    uint32_t word;                /* The switch, as it was last acted on. */
    uint32_t thread, numbered_in; /* Its number in the store with that serial. */
    bool has_end_hook;
    uint64_t origin;
    jb_token gc_token;
    uint64_t gc_start_ns;
    char name[sizeof((struct jbi_tree_chunk *)0)->name]; /* "" unless the host gave one. */
};

/* The calling thread's. */
struct jbi_tracer *jbi_tracer(void);

/* Everything that the fast path cannot do happens between these two. The time between them is not
 * counted. After the first, `word` says whether tracing is on, and the running stack is in `tree`.
 */
struct jbi_tracer *jbi_tracer_open(void);
void jbi_tracer_close(struct jbi_tracer *tracer);

static inline bool jbi_tracer_is_counting(const struct jbi_tracer *tracer)
{
    return tracer->word && tracer->tree;
}

/* Has the thread's end noticed, even if it never counts anything. */
void jbi_tracer_notice_end(struct jbi_tracer *tracer);

/* Whether a token is open. One that is neither open nor 0 is counted as stale. */
bool jbi_tracer_check(struct jbi_tracer *tracer, jb_token token);

/* Closes a call and all above it. Returns whether it was open. */
bool jbi_tracer_pop(struct jbi_tracer *tracer, jb_token token);

uint64_t jbi_thread_origin(void);
int jbi_thread_begin(const char *name, uint64_t origin);

/* For the lock's holder, in a forked child. */
void jbi_tracer_disinherit(void);
