/* Gathers a function's machine code, and beside it all that tools can be told about that code. */
#pragma once

#include "code_heap.h"

#define LOAD_NUMBER "\x48\xb8"         /* mov rax, ... */
#define LOAD_FRAME "\x48\x8b\x84\x24"  /* mov rax, [rsp + ...] */
#define STORE_FRAME "\x48\x89\x84\x24" /* mov [rsp + ...], rax */
#define CLEAR_RAX "\x31\xc0"
#define JUMP "\xe9"
#define JUMP_IF_EQUAL "\x0f\x84"
#define JUMP_IF_NOT_EQUAL "\x0f\x85"
#define JUMP_IF_ZERO "\x48\x85\xc0" JUMP_IF_EQUAL /* test rax, rax; jz ... */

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

#define EMIT(out, bytes) emit(out, bytes, sizeof(bytes) - 1)
void emit(struct assembler *out, const void *bytes, size_t size);

/* Each is an instruction that ends in a number. emit_32 returns the offset of that number. */
void emit_8(struct assembler *out, const char *opcode, int8_t number);
uint32_t emit_32(struct assembler *out, const char *opcode, int32_t number);
void emit_64(struct assembler *out, const char *opcode, int64_t number);
void rewrite_32(struct assembler *out, uint32_t offset, int32_t number);

/* Makes the jump whose distance is at that offset come here. */
void land(struct assembler *out, uint32_t jump);

void emit_jump_back(struct assembler *out, uint32_t offset);
void emit_call(struct assembler *out, uintptr_t function); /* Of one in C. */

/* An instruction on [fs: ...], which is each thread's own copy of the variable. */
void emit_thread_local(struct assembler *out, const char *opcode, const void *variable);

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
