/* Unwinding by reading machine code. It needs nothing from whoever generated that code. */
#pragma once

#include "lib/unwind/walk.h"
#include "unwind/code_cache.h"

/* The rules are the cache's. Any may be NULL. */
struct code_reading {
    const struct jbi_rule *sure, *guess;
    const struct jbi_rule
        *long_shot; /* Takes a computed jump for a tail call, or a frame for empty. */
};

/* Follows the code from the frame's program counter to a return. The frame serves to choose between
 * rules, and to find where computed jumps go; the rule holds for every frame at that address. */
struct code_reading code_read_to_return(struct code_cache *code, struct jbi_target *target,
                                        const struct jbi_frame *frame);

/* Follows the code from a function's entry to the frame, which also works where nothing returns. */
enum jbi_reach code_read_from_entry(struct code_cache *code, uint64_t entry,
                                    const struct jbi_frame *frame, struct jbi_rule *rule);

/* The same, for a frame whose entry has to be found first. */
struct code_reading code_read_from_prologue(struct code_cache *code, struct jbi_target *target,
                                            const struct jbi_frame *frame);
