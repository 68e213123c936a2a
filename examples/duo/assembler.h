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

struct assembler assembler_begin(struct function *function);

/* Puts the code in the heap, and frees the rest. */
void assembler_finish(struct assembler *out, const char *tier);

#define EMIT(out, bytes) emit(out, bytes, sizeof(bytes) - 1)
void emit(struct assembler *out, const void *bytes, size_t size);

/* An instruction that ends in a number. Returns the offset of that number. */
uint32_t emit_32(struct assembler *out, const char *opcode, int32_t number);
void emit_64(struct assembler *out, const char *opcode, int64_t number);
void rewrite_32(struct assembler *out, uint32_t offset, int32_t number);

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
