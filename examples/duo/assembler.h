/* Gathers a function's machine code, and beside it all that tools can be told about that code. */
#pragma once

#include "code_heap.h"

struct assembler {
    struct code code;
    struct jb_line *lines;
    struct jb_inline *inlines;
    struct jb_note *notes;
    struct jb_unwind_step *steps;
    size_t line_count, inline_count, note_count, step_count;
    bool wants_notes;
    uint64_t start_ns;
    uint32_t operation_count;
};

struct assembler assembler_begin(struct function *function, enum jb_how how);

/* Puts the code in the heap, and frees the rest. */
void assembler_finish(struct assembler *out);

void emit(struct assembler *out, const void *bytes, size_t size);

static inline uint32_t here(const struct assembler *out)
{
    return (uint32_t)out->code.size;
}

/* These two are about the code that follows. A note is one operation of the IR. */
void mark_line(struct assembler *out, uint32_t line, uint32_t inlined);
__attribute__((format(printf, 2, 3))) void mark_note(struct assembler *out, const char *format,
                                                     ...);

/* About the instruction before. */
void mark_step(struct assembler *out, enum jb_unwind_op op, enum jb_register reg, int32_t value);
