/* The tables of the sink "stats": one stretch of memory in which records refer to each other by
 * offset, so that a copy of it can be read anywhere.
 *
 * They are private, and mirrored in a memfd for other processes. Before a word of the mirror
 * changes, its old value goes into a ring. A reader notes `committed`, copies the tables, and
 * undoes all that the ring has from there on. So it gets the state between two events, whether the
 * writer is busy or has been stopped half way, and the writer never waits. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

#define JBI_STATS_FILE_NAME "jitbeacon-stats"
#define JBI_STATS_MAGIC UINT64_C(0x3173746174736a62) /* The last byte is the version. */

enum {
    JBI_STATS_MAX_FUNCTIONS = 16384,
    JBI_STATS_MAX_EVENTS = 1024,
    JBI_STATS_MAX_TEXT_BYTES = 4096, /* Of one string, with its NUL. */
    JBI_STATS_MAX_BYTES = 1 << 30,
    JBI_STATS_UNDO_WORDS = 16384, /* Several times what one event can change. */
};

enum jbi_stats_text { JBI_TEXT_NAME, JBI_TEXT_FILE, JBI_TEXT_TIER, JBI_TEXT_REASON, JBI_TEXTS };

/* Each record starts with this, and its strings follow it. */
struct jbi_stats_record {
    uint32_t older, newer;
    uint64_t stamp; /* The number of the event that last changed it. */
    uint32_t size;  /* With the strings. */
    uint32_t line;
    uint16_t texts[JBI_TEXTS]; /* From the record's start. */
};

/* In the order of their stamps, so that what has changed is at the end. */
struct jbi_stats_list {
    uint32_t oldest, newest;
    uint64_t count;
};

struct jbi_stats_unit {
    struct jbi_stats_record record;
    int64_t code, parent;
    uint64_t start, number, time_ns, compile_ns, guard_failures, executions;
    uint64_t first_stamp;
    uint32_t size, guards, operations;
    uint16_t function_slot;
    uint8_t unit;
    uint8_t flags; /* The writer's own. */
};

struct jbi_stats_function {
    struct jbi_stats_record record;
    struct jb_totals totals;
    uint64_t first_stamp, hash;
    uint32_t reason; /* A bare record, or 0. */
    uint32_t live_units;
    uint32_t slot; /* Below JBI_STATS_MAX_FUNCTIONS, and reused. "[others]" has that very number. */
    uint32_t next_in_bucket;
};

struct jbi_stats_event {
    struct jbi_stats_record record;
    uint64_t time_ns;
    int64_t code, parent;
    uint64_t number, guard, count, duration_ns;
    uint32_t offset, guard_count, operation_count;
    uint16_t kind, unit;
};

/* At offset 0. */
struct jbi_stats_tables {
    uint64_t size; /* Of what has ever been used. */
    uint64_t since_ns, stamp, event_count;
    uint64_t others; /* The record of "[others]", or 0. */
    struct jbi_stats_list units, functions, events;
    struct jb_totals totals;
};

struct jbi_stats_undo {
    uint64_t word, old_value;
};

/* The memfd, which is sealed against shrinking. */
struct jbi_stats_mirror {
    uint64_t magic; /* Stored last. */
    uint64_t pid;   /* A child that has not run the fork handlers still has its parent's. */
    uint64_t written, committed; /* Entries ever put in the ring; those of finished events. */
    struct jbi_stats_undo ring[JBI_STATS_UNDO_WORDS];
    uint64_t words[]; /* The tables. */
};

/* clang-format off */
#define JBI_FOR_EACH_TOTAL(DO)                                                                     \
    DO(compiles) DO(loops) DO(bridges) DO(guards) DO(operations) DO(code_bytes) DO(compile_ns)     \
    DO(aborts) DO(deoptimizations) DO(guard_failures) DO(frees) DO(executions)
/* clang-format on */

static inline uint64_t jbi_saturating_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline void jbi_totals_add(struct jb_totals *totals, const struct jb_totals *more)
{
#define ADD(member) totals->member = jbi_saturating_sum(totals->member, more->member);
    JBI_FOR_EACH_TOTAL(ADD)
#undef ADD
}

/* Modulo 2^64. */
static inline void jbi_totals_subtract(struct jb_totals *totals, const struct jb_totals *less)
{
#define SUBTRACT(member) totals->member -= less->member;
    JBI_FOR_EACH_TOTAL(SUBTRACT)
#undef SUBTRACT
}
