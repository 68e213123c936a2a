/* Turns stacks of addresses into stacks of functions, by the code that was there at the time. */
#pragma once

#include "model/profile.h"

/* A node of a source's tree of stacks. */
struct address_stack {
    uint64_t address;
    uint32_t parent; /* NO_ID in a root. */
    uint32_t process;
    uint8_t root; /* enum stack_root */
};

struct naming_input {
    VEC(struct address_stack) stacks;
};

/* Each sample's `stack` is an index into input->stacks before, and into profile->stacks after.
 * Returns how many samples have a leaf that two lines of a perf map could both claim. */
uint64_t name_samples(struct profile *profile, struct naming_input *input);

/* Goes through the calls that are inlined at one place in a described body, from the innermost. */
struct inline_walk {
    const struct profile *profile;
    const struct code *code;
    const struct inlined_call *call; /* NULL once it has come to the body's own function. */
    uint32_t number;                 /* Of `call`. */
    struct source_line at;           /* Where execution is in that function. Zeroed if unknown. */
};

/* `code` may be NULL. */
struct inline_walk inline_walk_start(const struct profile *profile, const struct code *code,
                                     uint64_t offset);
void inline_walk_outward(struct inline_walk *walk);
