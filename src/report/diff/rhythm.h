/* What the order of a function's samples tells about how well their number would repeat. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rhythm {
    /* The variance of the number, against that of independent samples. Below 1 where a program goes
     * round in step, since samples come at fixed intervals; above where the function has bursts. */
    double dispersion;
    /* From 0 if it runs among the other code throughout, so that a change in the machine's speed
     * touches both alike, to 1 if it runs at other times or on other threads. */
    double separation;
};

/* `places` ascend, and say which of `sample_count` samples are the function's. */
struct rhythm rhythm_of(const uint32_t *places, size_t count, size_t sample_count);
