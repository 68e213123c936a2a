/* Telling compiles from the other loads. */
#pragma once

#include "model/compiles.h"

/* Sets each load's role, parent and `is_osr`. Codes must be described, and loads have their events.
 */
void roles_assign(struct compiles *compiles);

/* What we know of the JIT that compiled a function in a process. Never NULL. */
const struct compiler *compiler_of(const struct profile *profile, uint32_t function,
                                   uint32_t process);
