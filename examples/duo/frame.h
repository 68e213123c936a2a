/* The machine's frame of compiled code, which holds tokens and then handlers, and the ways in and
 * out of it. There is no frame pointer, so tools depend on the unwind steps. */
#pragma once

#include "machine.h"

enum { MAX_INLINE_DEPTH = 3 };

/* Offsets from FRAME. The function's own token has depth 0. */
int32_t token_at(uint32_t depth);
int32_t handler_at(uint32_t try_depth);

void emit_loop_entry(struct assembler *out, int32_t frame_size);

/* The same as safepoint(). It may change any register that a C function may. */
void emit_safepoint(struct assembler *out);

/* If the first argument is not the usual one, the interpreter finishes the call. Returns the jump
 * that follows that. */
uint32_t emit_guard(struct assembler *out, const struct function *function);

/* Returns the jump that a throw takes. */
uint32_t open_try(struct assembler *out, uint32_t try_depth);
/* Closes it and all within it. It keeps the accumulator. */
void close_try(struct assembler *out, uint32_t try_depth);
void load_thrown(struct assembler *out);
