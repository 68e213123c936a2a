#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The tables of a file can refer to one another any number of times, so all that is made of them is
 * taken from a budget. False once that is spent. */
static inline bool budget_take(uint64_t *budget, uint64_t work)
{
    bool is_enough = work <= *budget;
    *budget = is_enough ? *budget - work : 0;
    return is_enough;
}
