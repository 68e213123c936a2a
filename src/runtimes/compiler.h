/* What a load of code means in a runtime: what it compiles, and why it would do so again. */
#pragma once

#include <stdbool.h>

/* What a name says of one body. */
enum code_mark {
    MARK_OSR = 1,         /* It is entered in the middle of a loop, by on-stack replacement. */
    MARK_TRACE = 2,       /* One path, of which a function has many. */
    MARK_SPECIALIZED = 4, /* One of many bodies of this name, each for other types. */
};

/* Zeroed, it stands for a JIT of which we know nothing. */
struct compiler {
    enum { COMPILES_FUNCTIONS, COMPILES_TRACES, COMPILES_BLOCKS } unit;
    /* What it means that one process compiles a function at one tier again. */
    enum {
        RECOMPILES_UNEXPLAINED,
        RECOMPILES_AFTER_DEOPTIMIZING,
        RECOMPILES_ROUTINELY, /* For other types, or for another query. */
    } recompiles;
    bool tiers_up;        /* Hot functions are meant to end in the optimized tier. */
    bool keeps_baseline;  /* So a second baseline body is of another copy of the function. */
    bool has_plain_stubs; /* In its processes, a name of no known form is that of a stub. */
    bool announces_through_library; /* Its names then do not give it away. */
    /* Whether a function of the runtime does one step for the unoptimized code that calls it. It
     * may be NULL. */
    bool (*is_step)(const char *function);
    /* What to try about each kind of finding. NULL gives general advice. */
    const char *on_deoptimizing, *on_recompiling, *on_aborting, *on_low_tier, *on_bridging;
};
