/* The ways in which generated code has been found, for sure, to return to native code. A runtime
 * has only a few, so they guide the guesses for code in the same region that has no clear way out.
 */
#pragma once

#include "lib/unwind/walk.h"
#include "unwind/address_space.h"

/* Zeroed but for `space`, it is empty. */
struct exits {
    const struct address_space *space;
    struct known_exit {
        uint64_t region, return_address;
        const struct jbi_rule *rule;
    } all[8];
    size_t count; /* Past the array's size, the oldest make room. */
};

/* `rule` is the frame's sure one, or NULL. It must outlive its place here. */
void exits_note(struct exits *exits, struct jbi_target *target, const struct jbi_frame *frame,
                const struct jbi_rule *rule);

/* Blocks that jump to each other share one frame. Returns a rule that takes this frame to the very
 * place where it took another, or NULL. */
const struct jbi_rule *exits_lend_rule(const struct exits *exits, struct jbi_target *target,
                                       const struct jbi_frame *frame);
