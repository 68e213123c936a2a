/* Native functions: joining their symbols with their sources, and making functions of them. */
#pragma once

#include "model/profile.h"

typedef VEC(struct native_code) native_codes;

/* Sorts profile->natives, which has the symbols, and gives each what `described` has for it.
 * There, a code's name is the one in the debug information. */
void natives_settle(struct profile *profile, const native_codes *described);

/* The function with this name, file and line in the binary at `path`. */
uint32_t natives_function_in(struct profile *profile, const char *path,
                             const struct inlined_call *source);

/* The function of a call that is inlined in a module's code. */
uint32_t natives_inlined_function(struct profile *profile, uint32_t module,
                                  const struct inlined_call *call);

/* The function for a module's addresses that no symbol covers. */
uint32_t natives_unnamed_function(struct profile *profile, uint32_t module);
