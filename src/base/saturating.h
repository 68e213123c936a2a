/* Sums of numbers from a file or a process, which may be anything. */
#pragma once

#include <stdint.h>

/* UINT64_MAX if the sum is larger. */
static inline uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return b > UINT64_MAX - a ? UINT64_MAX : a + b;
}
