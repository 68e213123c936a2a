/* What only a trace's machine code tells. */
#pragma once

#include "lib/buffer.h"
#include "lib/crash/arch.h"

#include <jitbeacon/jitbeacon.h>

/* Where PyPy put the code. Offsets of operations count from `base`, and data lies before `start`.
 * Guard exits and slow paths follow the body, from `exits` on. */
struct extent {
    uint64_t base, start, exits, end;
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

/* All loops make the same frame. These are the steps of the last one's prologue, at offset 0. */
struct prologue {
    struct jb_unwind_step steps[JBI_GENERAL_REGISTERS];
    size_t length;
};

/* `bytes` are those from the extent's start. */
void pypy_machine_code_read(struct extent extent, const uint8_t *bytes, struct prologue *prologue,
                            struct machine_code *code);
void pypy_machine_code_free(struct machine_code *code);
