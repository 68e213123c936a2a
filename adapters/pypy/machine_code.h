/* What only a trace's machine code tells. */
#pragma once

#include "lib/buffer.h"

/* Where PyPy put the code. Offsets of operations count from `base`, and data lies before `start`.
 * Guard exits and slow paths follow the body, from `exits` on. */
struct extent {
    uintptr_t base, start, exits, end;
    bool is_bridge; /* It is jumped into, and runs in the frame that a loop has made. */
};

/* Offsets from the start. */
struct exit_jump {
    uint32_t from, to;
};

/* A zeroed one is empty. */
struct machine_code {
    struct jbi_buffer unwind_steps; /* Empty if there is any doubt. */
    struct jbi_buffer exit_jumps;   /* Those from the body, in order. */
};

void machine_code_read(struct extent extent, struct machine_code *code);
void machine_code_free(struct machine_code *code);
