/* All that crash traces know of the processor, beyond what the unwinder's core does. */
#pragma once

#include "lib/unwind/walk.h"

#include <ucontext.h>

enum { JBI_MAX_INSTRUCTION_BYTES = 15, JBI_GENERAL_REGISTERS = JBI_PC };

enum jbi_flow {
    JBI_FLOW_UNKNOWN, /* It could not be decoded. */
    JBI_FLOW_NEXT,
    JBI_FLOW_CALL,
    JBI_FLOW_BRANCH,
    JBI_FLOW_JUMP,
    JBI_FLOW_JUMP_BY_POINTER, /* `target` is the pointer's address. */
    JBI_FLOW_JUMP_ANYWHERE,
    JBI_FLOW_RETURN,
    JBI_FLOW_TRAP,
};

enum jbi_effect {
    JBI_EFFECT_NONE,
    JBI_EFFECT_PUSH,  /* Of `from`. */
    JBI_EFFECT_POP,   /* Into `to`. */
    JBI_EFFECT_ADD,   /* to = from + offset */
    JBI_EFFECT_STORE, /* [to + offset] = from */
    JBI_EFFECT_LOAD,  /* to = [from + offset] */
    JBI_EFFECT_LEAVE,
};

/* As `to` or `from`: anything but a register. */
enum { JBI_NO_REGISTER = JBI_GENERAL_REGISTERS };

/* What an instruction does to the stack pointer and to the registers that calls preserve. */
struct jbi_instruction {
    enum jbi_flow flow;
    enum jbi_effect effect;
    unsigned length, to, from;
    int32_t offset;
    uint64_t target;
    uint64_t overwritten; /* A bit for each register, besides the effect. */
};

struct jbi_instruction jbi_arch_decode(const uint8_t *code, size_t size, uint64_t address);

/* Where a walk starts, or goes on after a signal handler's frame. */
struct jbi_origin {
    struct jbi_frame frame;
    bool is_fetch_fault; /* There is nothing to execute at the program counter. */
};

struct jbi_origin jbi_arch_origin(const mcontext_t *context);

/* Sets the registers that a walk needs to what they are in the caller, after this call. */
void jbi_arch_capture(struct jbi_registers *registers);

/* Runs `function` with the stack that ends at `top`. `*way_back` is for jbi_arch_abandon. */
void jbi_arch_call_on_stack(void *argument, void (*function)(void *), void *top,
                            uint64_t *way_back);

/* Makes a signal handler return to the end of that call, and not to where the signal came. */
void jbi_arch_abandon(ucontext_t *context, uint64_t way_back);

/* Makes a system call that a seccomp filter trapped fail with ENOSYS. */
void jbi_arch_refuse_system_call(ucontext_t *context);
