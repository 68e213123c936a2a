/* What one machine instruction does, as far as unwinding cares. One file for each processor. */
#pragma once

#include "unwind/symbolic.h"

enum { MAX_INSTRUCTION_BYTES = 15 };

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* To the target or to the next. */
    FLOW_JUMP,
    FLOW_CALL,   /* The state is as it was before the call. */
    FLOW_RETURN, /* The state is as the caller gets it, and the target is the return address. */
    FLOW_STOP,   /* A trap, or bytes that are no instruction. */
};

struct effect {
    enum flow flow;
    uint8_t length;
    bool is_padding;     /* It does nothing. */
    bool may_be_entry;   /* Functions start with it, and little else does. */
    struct value target; /* A constant if the instruction names it. */
};

/* Applies the instruction in `code`, which is at `address`, to the state. */
struct effect instruction_execute(const uint8_t *code, size_t size, uint64_t address,
                                  struct machine_state *state, struct symbols *symbols);

/* These look at the last of `size` bytes of code, which may not be the end of an instruction. */
bool instruction_may_end_function(const uint8_t *code, size_t size);
bool instruction_may_be_push(const uint8_t *code, size_t size);
/* Whether one of the last two or three instructions may be a pop of the register. */
bool instruction_may_have_popped(const uint8_t *code, size_t size, unsigned register_number);
/* The length of a comparison of the stack pointer, as ends a loop that probes the stack; or 0. */
size_t instruction_probe_test_length(const uint8_t *code, size_t size);

/* Whether the byte is one that fills the gaps between functions. */
bool instruction_is_filler(uint8_t byte);

/* The ABI has the stack pointer be a multiple of this at a call. */
extern const uint64_t call_alignment;
