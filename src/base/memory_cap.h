/* For an allocation whose size an input chose, and whose failure is taken for a bad input. */
#pragma once

#include "base/memory.h"

#include <sys/resource.h>

/* Call it after such a failure. Under the user's cap the input may well be sound, and going on
 * would give less without a word. */
static inline void exit_if_memory_is_capped(void)
{
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
        must_allocate(NULL);
}
