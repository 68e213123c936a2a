/* The routines that PyPy generates before its first trace, and that all traces share. */
#pragma once

#include "adapters/pypy/trace.h"

/* Takes a line of the section jit-backend-dump, which has each piece of code that is written. */
void helpers_read_dump(const char *line);

/* Announces what has been dumped, apart from the first trace. */
void helpers_announce(struct extent first_trace);

/* `name` gets the prefix of PyPy's own code. */
void helper_announce(const char *name, uintptr_t start, size_t size);
