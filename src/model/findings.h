/* Signs that a JIT is in trouble with a function. docs/code.md gives the rules. */
#pragma once

#include "model/compiles.h"

enum finding_kind {
    FINDING_DEOPTIMIZATION_LOOP,
    FINDING_RECOMPILE_LOOP,
    FINDING_REPEATED_ABORTS,
    FINDING_LOW_TIER,
    FINDING_MANY_BRIDGES,
};

/* Of a function's processes, it speaks of the worst. */
struct finding {
    enum finding_kind kind;
    uint32_t function, process;
    uint64_t count;   /* Of deoptimizations, compiles, aborts, samples or bridges. */
    uint64_t samples; /* In the function, or in the unit and all its bridges. */
    uint64_t first_ns, last_ns;
    bool is_inferred;   /* From the pattern of loads: the count is then of compiles. */
    uint64_t repeats;   /* Those of the compiles that gave the size of an earlier one. */
    const char *tier;   /* That was compiled, or that it runs in; or NULL. */
    const char *reason; /* The commonest that the JIT gave; or NULL. */
    uint64_t reason_count;
    /* Of bridges: the unit that they descend from, and the first of them. Otherwise NO_ID. */
    uint32_t root, bridge;
    const char *advice;
};

typedef VEC(struct finding) finding_list;

/* Those with most samples come first. */
finding_list findings_of(const struct compiles *compiles);
