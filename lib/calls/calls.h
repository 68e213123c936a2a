/* This copy's own entry points for the call profiler, apart from the fast path. */
#pragma once

#include <jitbeacon/jitbeacon.h>

struct jb_calls *jbi_calls_of_thread(void);
jb_token jbi_enter(uint64_t key, enum jb_how how);
void jbi_leave(jb_token token);
void jbi_catch(jb_token token);
jb_token jbi_tail_call(jb_token token, int64_t function, enum jb_how how);

struct jb_coroutine *jbi_coroutine_new(void);
void jbi_coroutine_free(struct jb_coroutine *coroutine);
int jbi_coroutine_switch(struct jb_coroutine *coroutine, unsigned flags);

/* Adds to counters `index` and `index + 1` of a node of this enum jbi_key_kind. */
void jbi_count(unsigned kind, int64_t type, unsigned index, uint64_t amount, uint64_t next_amount);

jb_token jbi_gc_begin(void);
int jbi_gc_end(jb_token token, const struct jb_gc_run *given);
