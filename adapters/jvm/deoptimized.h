/* JVMTI has no event for a deoptimization. So we look at optimized code from time to time, and
 * report what HotSpot no longer lets calls enter. C1's code is left out: that happens to all of it,
 * when better code comes. */
#pragma once

#include "internals.h"

void deoptimized_watch(int64_t id, const struct compilation *compilation);

/* Unless it is the last time, it looks no more often than takes about 1% of a thread's time. */
void deoptimized_report(bool is_last_time);
