/* A profile has a stack for each address. The page needs only functions and tiers. */
#pragma once

#include "model/profile.h"

/* Native code that a garbage collector runs. */
#define TIER_GC "gc"
/* A traced call's weight is not split by tier. */
#define TIER_TRACED "traced"

/* A path of functions. A root's label counts as functions.count plus its enum stack_root. */
struct view_node {
    uint32_t parent, function;
};

/* A path of functions, each in one tier. */
struct view_stack {
    uint32_t parent, node;
    uint32_t tier, is_inlined;
};

/* The first node and the first stack are the top, which stands for no frame. */
struct view_stacks {
    VEC(struct view_node) nodes;   /* Each is followed by all that is below it. */
    VEC(struct view_stack) stacks; /* In the order of their nodes. */
    VEC(const char *) tiers;
    uint32_t *merged; /* For each of the profile's stacks that a sample or a path has. */
};

struct view_stacks view_stacks_of(struct profile *profile);
void view_stacks_free(struct view_stacks *stacks);
