/* The true stack of a tracee, kept by watching each instruction that it runs. It uses nothing of
 * the unwinder's. */
#pragma once

#include "tracee.h"

struct shadow_frame {
    uint64_t address; /* As the unwinder gives it: in the call, or where a signal came. */
    uint64_t resume_pc, sp;
};

/* The callers, outermost first. A zeroed one is that of a program's entry point. */
struct shadow_stack {
    VEC(struct shadow_frame) callers;
};

enum transfer {
    TRANSFER_NONE,
    TRANSFER_CALL,
    TRANSFER_RETURN,
    TRANSFER_SIGNAL,
    TRANSFER_LONG_JUMP,
    TRANSFER_EXIT,
};

/* Steps the tracee. */
enum transfer shadow_stack_step(struct shadow_stack *stack, struct tracee *tracee);
