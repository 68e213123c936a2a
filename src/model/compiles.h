/* What the JIT did: what each load is, and what that adds up to for each function and tier. */
#pragma once

#include "model/profile.h"
#include "runtimes/compiler.h"

enum role {
    ROLE_FUNCTION,
    ROLE_LOOP,
    ROLE_ENTRY,
    ROLE_BRIDGE,
    ROLE_TRACE, /* One of the three before, but the JIT did not say which. */
    /* The rest are no compiles. */
    ROLE_PART,       /* More code of an earlier unit, such as a later basic block. */
    ROLE_TRAMPOLINE, /* Gives an interpreted function a frame. */
    ROLE_PRECOMPILED,
    ROLE_INTERPRETER,
    ROLE_STUB,
    ROLE_REPEAT, /* Code that had been announced already. */
};

extern const char *const role_names[];

static inline bool role_is_compile(enum role role)
{
    return role <= ROLE_TRACE;
}

/* What only a JIT's events tell. */
enum measure {
    MEASURE_LOOPS,
    MEASURE_ENTRIES,
    MEASURE_BRIDGES,
    MEASURE_GUARDS,
    MEASURE_OPERATIONS,
    MEASURE_COMPILE_NS,
    MEASURE_EXECUTIONS,
    MEASURE_ITERATIONS, /* Of the labels inside units. */
    MEASURE_GUARD_FAILURES,
    MEASURE_ABORTS,
    MEASURE_ABORT_NS,
    MEASURE_DEOPTIMIZATIONS,
    MEASURE_COUNT,
};

struct measures {
    uint64_t values[MEASURE_COUNT];
    uint32_t reported; /* A bit for each, which tells 0 from unknown. */
};

static inline uint64_t measure_of(const struct measures *measures, enum measure measure)
{
    return measures ? measures->values[measure] : 0;
}

static inline bool measure_is_reported(const struct measures *measures, enum measure measure)
{
    return measures && measures->reported >> measure & 1;
}

/* The events about one load that are no measures. Each may be NULL. */
struct load_events {
    struct measures measures;
    const struct activity *compiled, *attached, *deoptimized, *freed;
};

struct load {
    struct load_events *events; /* Or NULL. */
    uint64_t samples, last_sample_ns;
    uint32_t next;   /* The next of its function's loads, or NO_ID. */
    uint32_t parent; /* An earlier unit, which a bridge leaves or a part belongs to; or NO_ID. */
    enum role role;
    bool is_osr;
};

struct code_sum {
    struct measures *measures; /* Or NULL. */
    uint64_t size;
    uint64_t samples; /* In its code, and in the steps that it leaves to the runtime. */
    uint32_t loads, compiles, osr_compiles;
};

struct function_sum {
    struct code_sum sum; /* Its size is of compiled code alone. */
    uint32_t first_load; /* Only if it has any. */
    uint32_t inlinings;  /* The loads that it was inlined in. */
};

struct tier_sum {
    const char *tier;
    struct code_sum sum;
};

struct inlining {
    uint32_t function, code;
};

/* How often one function was aborted, or deoptimized, for one reason. */
struct reason_sum {
    const char *reason;
    uint32_t function, process; /* The process is NO_ID in a sum over all. */
    uint64_t count, duration_ns, first_ns, last_ns;
};

typedef VEC(struct reason_sum) reason_sums;

struct compiles {
    struct profile *profile;
    uint32_t pid;
    VEC(struct load) loads;             /* One for each of the profile's codes, */
    VEC(struct function_sum) functions; /* and functions. */
    VEC(struct tier_sum) tiers;         /* From the lowest to the highest, and then stubs. */
    VEC(struct inlining) inlinings;     /* By function, and then in order of loading. */
    struct code_sum total;
    uint64_t samples; /* All that were on a processor, in native code too. */
    struct arena storage;
};

/* Sums are of the process `pid`, or of all if that is 0. It may add functions to the profile, which
 * must outlive the result. */
struct compiles compiles_of(struct profile *profile, uint32_t pid);
void compiles_free(struct compiles *compiles);

static inline bool compiles_include(const struct compiles *compiles, uint32_t process)
{
    return !compiles->pid || compiles->profile->processes.items[process].pid == compiles->pid;
}

#define FOR_LOADS_OF(code, compiles, function)                                                     \
    for (uint32_t code = first_load_of(compiles, function); (code) != NO_ID;                       \
         (code) = (compiles)->loads.items[code].next)

static inline uint32_t first_load_of(const struct compiles *compiles, uint32_t function)
{
    const struct function_sum *row = &compiles->functions.items[function];
    return row->sum.loads ? row->first_load : NO_ID;
}

/* The events of one kind, by function, then by process if asked, and then the commonest first. */
reason_sums compiles_reasons(const struct compiles *compiles, enum jb_jit_event_kind kind,
                             bool by_process);

/* Where in the source the guard is that a bridge leaves from; its line is 0 if that is unknown. */
struct source_line compiles_guard_line(const struct compiles *compiles, uint32_t bridge);

/* Higher for better code. */
int tier_rank(const char *tier);
