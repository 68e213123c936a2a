/* Reports how often traces have run. PyPy prints its counts only at a normal exit, so we read them
 * where the code keeps them, from a thread that exists only if counts are wanted. */
#pragma once

#include "formats/pypy/log.h"

void counters_add(int64_t code, const struct pypy_counter *counters, size_t count);

/* Call it before the code is unloaded. */
void counters_remove(int64_t code);

/* Reports what has been counted since the last time. */
void counters_report(void);

/* The child of a fork has no thread until it calls this. */
void counters_watch(void);
