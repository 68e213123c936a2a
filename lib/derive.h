/* Unwind steps from the machine code, for a JIT that gave no rules. */
#pragma once

#include "lib/buffer.h"

/* Appends `struct jb_unwind_step`s for the function at `start`, whose code is read from `bytes` if
 * that is not NULL. Returns false if the code cannot be read, or leaves any doubt about its frame.
 */
bool jbi_derive_steps(struct jbi_buffer *steps, uint64_t start, uint32_t size, const void *bytes);
