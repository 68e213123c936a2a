/* What a stretch of a recording comes to, by function and tier. It outlasts the profiles that it
 * was added up from. A zeroed tally is empty. */
#pragma once

#include "model/compiles.h"
#include "report/selection.h"

enum { TIERS_PER_FUNCTION = 4 };

struct tier_count {
    const char *tier;
    uint64_t self, total;
};

struct tally_row {
    struct function function;
    uint64_t key; /* The same for one function in every tally. */
    uint64_t self, total;
    struct tier_count tiers[TIERS_PER_FUNCTION];
};

struct tally_counts {
    uint64_t samples, named, whole;
    uint64_t compiles, compiled_bytes, deoptimizations, aborts;
};

struct tally {
    uint64_t from_ns, to_ns; /* Since the recording's start. */
    struct tally_counts counts;
    VEC(struct tally_row) rows;
    VEC(struct tier_count) tiers;
    struct u64map index;
    struct string_pool strings;
};

uint64_t tally_key(const struct function *function);

/* Adds the samples of a thread (0 for all), and what the JITs did, from one time until another. */
void tally_add_profile(struct tally *tally, const struct compiles *compiles, uint32_t tid,
                       uint64_t from_ns, uint64_t to_ns);

void tally_add(struct tally *tally, const struct tally *more);

/* Keeps the number of functions bounded. */
void tally_trim(struct tally *tally);

/* The tier with most of a function's own samples, or else of its total. */
const struct tier_count *tally_main_tier(const struct tally_row *row);

void tally_clear(struct tally *tally);
