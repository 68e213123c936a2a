/* Walking a stack, one frame at a time. It allocates nothing and touches the target only through
 * what it is given, so it serves a signal handler, another process and a core file alike. */
#pragma once

#include "lib/unwind/rule.h"

/* Its user embeds this as its first member. */
struct jbi_target {
    /* A copy of the top of the stack. */
    const uint8_t *stack;
    uint64_t stack_address, stack_size;

    bool (*is_code)(struct jbi_target *target, uint64_t address);
    /* The rule that unwind tables give for the instruction at `address`, or NULL. It stays valid
     * until the next call. */
    const struct jbi_rule *(*find_rule)(struct jbi_target *target, uint64_t address);
};

struct jbi_frame {
    struct jbi_registers registers;
    bool is_at_return; /* The program counter is a return address, not the next instruction. */
};

/* An address inside the instruction that the frame is executing. */
static inline uint64_t jbi_frame_address(const struct jbi_frame *frame)
{
    return frame->registers.value[JBI_PC] - frame->is_at_return;
}

enum jbi_step { JBI_STEPPED, JBI_AT_ROOT, JBI_CUT };

/* Turns `frame` into its caller's. */
enum jbi_step jbi_walk_step(struct jbi_target *target, struct jbi_frame *frame);
