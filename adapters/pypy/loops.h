/* The live traces. PyPy frees a loop together with all its bridges, and does not log that. */
#pragma once

#include "adapters/pypy/trace.h"

/* Takes over an announced trace, which overlaps no live one. A bridge is of the same loop as
 * `parent`, which may be NULL. */
void loops_add(struct trace *trace, struct trace *parent);

/* NULL if its trace was compiled before we came. */
const struct guard *loops_find_guard(uint64_t id);

/* New code lies at `extent`, so any loop that had a trace there has been freed. */
void loops_free_overlapping(struct extent extent);
