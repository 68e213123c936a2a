/* All that crash traces know of the processor, beyond what the unwinder's core does. */
#pragma once

#include "lib/unwind/walk.h"

#include <ucontext.h>

#if defined(__x86_64__)
enum { JBI_MAX_INSTRUCTION_BYTES = 15, JBI_MAX_ACTIONS = 1 };
#else
/* An entry of the PLT counts as one instruction. A pair is two actions, and a new base a third. */
enum { JBI_MAX_INSTRUCTION_BYTES = 16, JBI_MAX_ACTIONS = 3 };
#endif

enum { JBI_GENERAL_REGISTERS = JBI_PC };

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

struct jbi_action {
    enum jbi_effect effect;
    unsigned to, from;
    int32_t offset;
};

/* What an instruction does to the stack pointer and to JBI_KEPT_REGISTERS. */
struct jbi_instruction {
    enum jbi_flow flow;
    struct jbi_action actions[JBI_MAX_ACTIONS];
    unsigned length;
    bool hides_effect; /* An exception would have to undo more than the actions tell. */
    uint64_t target;
    uint64_t overwritten; /* A bit for each register, after the actions. */
};

struct jbi_instruction jbi_arch_decode(const uint8_t *code, size_t size, uint64_t address);

/* The length of the zero, trap or no-op that `code` starts with, or 0. */
unsigned jbi_arch_padding_length(const uint8_t *code, size_t size);

/* Where a walk starts, or goes on after a signal handler's frame. */
struct jbi_origin {
    struct jbi_frame frame;
    bool is_fetch_fault; /* There is nothing to execute at the program counter. */
};

bool jbi_arch_is_fetch_fault(const mcontext_t *context);

static inline struct jbi_origin jbi_origin_of(const mcontext_t *context)
{
    struct jbi_origin origin = {.frame.registers.known = JBI_ALL_REGISTERS,
                                .is_fetch_fault = jbi_arch_is_fetch_fault(context)};
    for (unsigned number = 0; number < JBI_REGISTER_COUNT; number++)
        __builtin_memcpy(&origin.frame.registers.value[number],
                         (const char *)context + jbi_arch_context_offset(number), sizeof(uint64_t));
    return origin;
}

/* For the assembly that defines the next two. */
#define JBI_ASM_FUNCTION(name)                                                                     \
    ".globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"

/* Sets the registers that a walk needs to what they are in the caller, after this call. */
void jbi_arch_capture(struct jbi_registers *registers);

/* Runs `function` with the stack that ends at `top`. `*way_back` is for jbi_arch_abandon. */
void jbi_arch_call_on_stack(void *argument, void (*function)(void *), void *top,
                            uint64_t *way_back);

/* Makes a signal handler return to the end of that call, and not to where the signal came. */
void jbi_arch_abandon(ucontext_t *context, uint64_t way_back);

/* Makes a system call that a seccomp filter trapped fail with ENOSYS. */
void jbi_arch_refuse_system_call(ucontext_t *context);
