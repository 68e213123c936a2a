/* Which function of one profile is which of another. */
#pragma once

#include "model/profile.h"

enum side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

/* One function. Code that has no name but its address is one for each owner. */
struct match {
    struct function on[SIDE_COUNT]; /* With no name on a side that lacks it. */
    /* If it lacks a side that has functions of its name and file: a number, from 1, that it shares
     * with the others of those that lack one. It may be any of them. */
    uint32_t namesakes;
};

struct matching {
    VEC(struct match) matches;
    uint32_t *match_of[SIDE_COUNT]; /* By label: see call_tree.h. */
    uint32_t namesakes_count;
    struct string_pool strings;
};

/* The first matches are the roots of stacks, by enum stack_root. */
struct matching matching_of(const struct profile *const profiles[SIDE_COUNT]);
void matching_free(struct matching *matching);

static inline const struct function *match_function(const struct match *match)
{
    return &match->on[match->on[SIDE_NEW].name ? SIDE_NEW : SIDE_OLD];
}
