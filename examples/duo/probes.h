/* The machine code that tells the call profiler what compiled code does. Tracing can come on at any
 * moment, so it is always there, also around inlined calls. Each may change any register that a C
 * function may. A token lies `token_at` bytes into the frame. */
#pragma once

#include "machine.h"

void probe_enter(struct assembler *out, int32_t token_at, const struct function *function,
                 enum jb_how how);
void probe_leave(struct assembler *out, int32_t token_at); /* It keeps the accumulator. */
void probe_catch(struct assembler *out, int32_t token_at);
void probe_tail_call(struct assembler *out, int32_t token_at, const struct function *function,
                     enum jb_how how);
void probe_avoided_allocation(struct assembler *out, const struct type *type);
