/* What a call does to its caller's frame. Most do nothing; but generated code has callees that pop
 * their arguments, that build the caller's frame, or that only probe the stack. */
#pragma once

#include "unwind/code_cache.h"
#include "unwind/instruction.h"

/* Turns the state before a call into the state at `return_address`. */
void callee_step_over(struct code_cache *code, struct value target, uint64_t return_address,
                      struct machine_state *state, struct symbols *symbols);
