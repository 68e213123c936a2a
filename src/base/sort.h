/* Sorting and searching arrays by an integer member. Write the member as `.name`, or leave it empty
 * for an array of plain integers. */
#pragma once

#include "base/vec.h"

/* How many of `count` items `condition` holds for, if those all come first. It is asked of the item
 * with the number `index`, a name that this declares. */
#define COUNT_WHILE(index, count, condition)                                                       \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t left_ = (count); left_;) {                                                     \
            size_t half_ = left_ / 2;                                                              \
            size_t index = low_ + half_; /* NOLINT(bugprone-macro-parentheses) */                  \
            low_ += (condition) ? left_ - half_ : 0;                                               \
            left_ = half_;                                                                         \
        }                                                                                          \
        low_;                                                                                      \
    })

/* How many of the sorted items have a member that is at most `limit`. */
#define COUNT_UP_TO(items, count, member, limit)                                                   \
    COUNT_WHILE(at_, count, (items)[at_] member <= (limit))

/* Sorts by a uint32_t or uint64_t member, in linear time. Equal items keep their order. */
#define VEC_SORT_BY(vec, member)                                                                   \
    ((vec).count                                                                                   \
         ? sort_by_key((vec).items, (vec).count,                                                   \
                       (struct sort_layout){                                                       \
                           sizeof(__typeof__(*(vec).items)), sizeof((vec).items[0] member),        \
                           (size_t)((char *)&(vec).items[0] member - (char *)(vec).items)})        \
         : (void)0)

struct sort_layout {
    size_t item_size, key_size, key_offset;
};

void sort_by_key(void *items, size_t count, struct sort_layout layout);
