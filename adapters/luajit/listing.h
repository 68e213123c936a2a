/* A trace's IR as text, in the notation of -jdump. */
#pragma once

#include "adapters/luajit/ir.h"
#include "lib/buffer.h"

/* Appends a string for each instruction that is_operation, and for the start of the loop, and sets
 * their `text`. It appends nothing if LuaJIT's names for them cannot be had. */
void listing_write(struct vm *vm, struct ir *ir, struct jbi_buffer *text);
