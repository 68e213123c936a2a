/* Which native functions belong to a garbage collector. */
#pragma once

#include <stdbool.h>

/* Whether all that runs in and below the native function of this demangled name is collection. */
bool function_collects_garbage(const char *name);
