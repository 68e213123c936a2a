/* What is left of a function without all that differs from one run or checkout to the next. */
#pragma once

#include "report/diff/match.h"

/* The strings of both sides are in one pool, and a place has one spelling on both. */
struct identity {
    const char *name, *library, *file;
    const char *full_name; /* With the addresses that `name` has lost. */
    uint32_t line, column;
    uint32_t function;
    enum side side;
    bool is_pooled; /* It has only an address, so it is one with all that have its `name`. */
};

typedef VEC(struct identity) identity_list;

/* One for each function of each side. The caller frees the list. */
identity_list identities_of(const struct profile *const profiles[SIDE_COUNT],
                            struct string_pool *pool);
