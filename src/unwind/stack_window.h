/* Reading a stack from the target itself, a piece at a time. */
#pragma once

#include "unwind/unwinder.h"

/* Zeroed but for `memory`, it is empty. */
struct stack_window {
    struct target_memory *memory;
    uint8_t *bytes;
    uint64_t address, size;
};

bool stack_window_read(struct stack_window *window, uint64_t address, uint64_t *word);

/* Whether each frame's return address is in its slot. */
bool stack_window_holds(struct stack_window *window, const struct unwound_frame *frames,
                        size_t count);

/* Makes the next read a fresh one. */
static inline void stack_window_drop(struct stack_window *window)
{
    window->size = 0;
}

void stack_window_free(struct stack_window *window);
