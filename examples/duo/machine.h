/* What the compiler asks of a processor. x86_64.c and aarch64.c each provide all of it. */
#pragma once

#include "assembler.h"

/* A C function takes its arguments in FIRST to THIRD, and its result comes to the accumulator. It
 * may change them all. */
enum reg { ACCUMULATOR, FIRST, SECOND, THIRD, SPARE };

/* The function's first slot on the stack of values, and the machine's stack pointer. */
enum base { SLOTS, FRAME };

void emit_clear(struct assembler *out); /* The accumulator. */
void emit_number(struct assembler *out, enum reg to, int64_t number);
void emit_small_number(struct assembler *out, enum reg to, uint32_t number);
void emit_load(struct assembler *out, enum reg to, enum base base, int32_t offset);
void emit_store(struct assembler *out, enum reg from, enum base base, int32_t offset);
void emit_address(struct assembler *out, enum reg to, enum base base, int32_t offset);

/* accumulator = [SLOTS + offset] OPERATOR accumulator */
void emit_binary(struct assembler *out, char symbol, int32_t offset);

/* These reach the running thread's own copy of a variable. */
void emit_load_thread_local(struct assembler *out, enum reg to, const void *variable);
void emit_store_thread_local(struct assembler *out, enum reg from, const void *variable);
void emit_thread_count(struct assembler *out, const uint64_t *counter);

/* Adds 1 atomically, and may change the accumulator. */
void emit_shared_count(struct assembler *out, const _Atomic uint64_t *counter);

/* Each returns a jump, to be aimed later. The word is left in the accumulator, and the int and the
 * value to compare are taken from there. */
uint32_t emit_jump(struct assembler *out);
uint32_t emit_jump_if_zero(struct assembler *out, enum reg reg);
uint32_t emit_jump_if_word_is_zero(struct assembler *out, const uint32_t *word);
uint32_t emit_jump_unless_int_is_zero(struct assembler *out);
uint32_t emit_jump_if_first_slot_is_equal(struct assembler *out);
void aim(struct assembler *out, uint32_t jump, uint32_t offset);

static inline void land(struct assembler *out, uint32_t jump)
{
    aim(out, jump, here(out));
}

static inline void emit_jump_back(struct assembler *out, uint32_t offset)
{
    aim(out, emit_jump(out), offset);
}

void emit_jump_to(struct assembler *out, enum reg address);
void emit_call(struct assembler *out, uintptr_t function); /* Of one in C. */

/* A call of generated code. Returns the offset of the word that the heap sets to the second's
 * result. */
uint32_t emit_linked_call(struct assembler *out);
uint32_t linked_call_word(const uint8_t *at, const uint8_t *target);

/* The prologue takes SLOTS from FIRST. resize_frame changes the one at the code's start. */
void emit_prologue(struct assembler *out, int32_t frame_size);
void resize_frame(struct assembler *out, int32_t frame_size);
void emit_epilogue(struct assembler *out, int32_t frame_size);

/* A whole function, which calls one in C with its own argument and `second`. */
void emit_stub(struct assembler *out, uintptr_t function, const void *second);

/* The usual cases of the call profiler, as in calls_inline.h. Reading the clock is left to the
 * library. */

#define IN_CALLS(field) offsetof(struct jb_calls, field)
#define IN_NODE(field) offsetof(struct jb_call_node, field)
#define IN_FRAME(field) ((int)offsetof(struct jb_call_frame, field))

enum { CALL_FRAME_BYTES = sizeof(struct jb_call_frame), MAX_MISSES = 6 };

/* The jumps that a fast path takes when it does not apply. */
struct misses {
    uint32_t jumps[MAX_MISSES];
    size_t count;
};

/* Turns the mode in the accumulator into the token. */
void emit_fast_enter(struct assembler *out, struct misses *misses, int32_t id, enum jb_how how);
/* Of the token in FIRST, which a miss leaves there. */
void emit_fast_leave(struct assembler *out, struct misses *misses);
