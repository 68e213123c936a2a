/* What can be changed while Duo runs, and where it looks for requests to do so. */
#pragma once

#include "duo.h"

/* Flags give their first values, and knobs the later ones. */
struct settings {
    setting compiles, replaces_on_stack, specializes, inline_depth;
    setting hot_calls;  /* A function is compiled when it has been interpreted this often... */
    setting hot_rounds; /* ...or in mid-call, when a loop has gone round this often. */
};

extern struct settings settings;

/* Declares the knobs. */
void steering_begin(void);

/* From NAME=NUMBER. */
void steering_set(char *assignment);

/* Each call and each round of a loop has one, in both tiers. No lock of Duo's may be held. */
static inline void safepoint(void)
{
    if (__atomic_load_n(jb_requests, __ATOMIC_RELAXED))
        jb_poll();
}
