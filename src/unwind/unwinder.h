/* Unwinds the stacks of one process, and remembers the rule that it found for each address. */
#pragma once

#include "unwind/address_space.h"

/* A thread's registers and the top of its stack, at one moment. */
struct thread_snapshot {
    struct jbi_registers registers;
    const uint8_t *stack; /* From the stack pointer up. */
    size_t stack_size;
    uint64_t time_ns;
};

struct unwound_frame {
    uint64_t address; /* As in stack_event. */
    bool is_inferred;
};

struct unwound_stack {
    VEC(struct unwound_frame) frames; /* Innermost first. */
    enum stack_root root;
};

/* Hears of an address in a stack, the first time and whenever other code has come there. */
struct unwind_listener {
    void (*on_new_address)(struct unwind_listener *listener, uint64_t address, uint64_t time_ns);
};

struct unwinder;

/* Both must outlive it. */
struct unwinder *unwinder_new(struct address_space *space, struct unwind_listener *listener);
void unwinder_free(struct unwinder *unwinder);

void unwinder_walk(struct unwinder *unwinder, const struct thread_snapshot *snapshot,
                   struct unwound_stack *stack);
