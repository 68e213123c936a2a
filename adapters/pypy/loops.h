/* The live traces. PyPy frees a loop together with all its bridges. */
#pragma once

#include "adapters/pypy/trace.h"

/* Takes over an announced trace, and files it under its `loop_number`. */
void loops_add(struct trace *trace);

/* NULL if its trace was compiled before we came. */
const struct guard *loops_find_guard(uint64_t id);

void loops_free(int64_t loop_number);
