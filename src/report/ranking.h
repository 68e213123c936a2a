/* Self and total samples by function, or by another grouping. */
#pragma once

#include "report/selection.h"

/* What a row's key is. */
enum grouping {
    BY_FUNCTION, /* A function. */
    BY_BODY,     /* A code; or codes.count plus a function that has none. */
    BY_THREAD,
    BY_PROCESS,
    BY_TIER, /* These two: an index into `words`. */
    BY_LIBRARY,
    BY_PATH, /* These two have views of their own, and no ranking. */
    BY_TYPE,
};

extern const char *const grouping_names[]; /* Ended by NULL. */

/* The part of a row's samples that one tier has. */
struct tier_share {
    const char *tier;
    uint64_t self, total; /* The total goes to the tier of the outermost call. */
    uint32_t next;
};

struct ranking_row {
    uint64_t self, total; /* A sample adds to a total once, however deep the recursion. */
    uint64_t calls;       /* Traced ones, once ranking_count_calls has run. */
    uint32_t key;
    uint32_t first_share; /* A list in `shares`, which index 0 ends. */
    /* These are for functions only. */
    uint64_t inlined;       /* The part of the total in which its outermost call was inlined. */
    uint64_t hot_line_self; /* The part of `self` that is on `hot_line`. */
    uint32_t hot_line;      /* The line with most of its own samples, or 0. */
    const char *hot_file;   /* The file of that line. */
};

struct ranking {
    VEC(struct ranking_row) rows; /* One for each key, in order, sampled or not. */
    VEC(struct tier_share) shares;
    VEC(const char *) words;
    uint32_t *frame_keys; /* NULL by thread or process. */
};

struct ranking ranking_of(const struct selection *selection, enum grouping grouping);
void ranking_count_calls(struct ranking *ranking, const struct selection *selection,
                         enum grouping grouping);
void ranking_free(struct ranking *ranking);
