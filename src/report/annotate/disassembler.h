/* Machine code of any supported processor, one instruction at a time. */
#pragma once

#include "base/error.h"

enum syntax { SYNTAX_INTEL, SYNTAX_ATT };

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* To its target, or on. */
    FLOW_JUMP,
    FLOW_STOP, /* A return or a trap. */
};

enum reference_kind {
    REFERS_TO_NOTHING,
    REFERS_TO_TARGET,  /* It goes there. */
    REFERS_TO_SLOT,    /* It goes to the address that is stored there. */
    REFERS_TO_DATA,    /* It reads or writes `data_size` bytes there. */
    REFERS_TO_ADDRESS, /* It computes this value, which may be an address. */
};

struct decoded {
    uint64_t reference;
    enum reference_kind kind;
    enum flow flow;
    uint16_t data_size;
    uint8_t length;
    bool is_direct; /* The target is written in the instruction. */
    bool is_odd;    /* Compilers do not emit it, so it is probably data. */
    bool is_rare;   /* They do, but far less often than data reads so. */
    bool is_system_call;
    bool is_immediate; /* The reference is a plain number, not one relative to the code. */
};

enum { GENERAL_REGISTERS = 32, INSTRUCTION_TEXT_BYTES = 192 };

/* What straight-line code has put in its registers. Zeroed, nothing is known. */
struct constants {
    uint32_t holds_value,
        holds_slot; /* A bit for each; with the second it was loaded from there. */
    uint64_t values[GENERAL_REGISTERS];
};

struct machine_code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

/* An implementation embeds this as its first member. */
struct disassembler {
    /* False if the bytes start with no instruction. */
    bool (*decode)(struct disassembler *self, struct machine_code code, struct decoded *decoded);
    /* The same, with its text. It follows `constants`, to tell where an indirect call goes. */
    bool (*describe)(struct disassembler *self, struct machine_code code,
                     struct constants *constants, struct decoded *decoded,
                     char text[INSTRUCTION_TEXT_BYTES]);
    void (*close)(struct disassembler *self);
    unsigned alignment; /* Of instructions. */
};

/* `machine` is ELF's EM_ value; 0 is this machine. */
struct error *disassembler_open(uint16_t machine, enum syntax syntax, struct disassembler **result);

struct disassembler *disassembler_for_x86_64(enum syntax syntax);
struct error *disassembler_for_aarch64(struct disassembler **result);

static inline void constants_forget(struct constants *constants, uint32_t registers)
{
    constants->holds_value &= ~registers;
    constants->holds_slot &= ~registers;
}

static inline void constants_set(struct constants *constants, int number, uint64_t value,
                                 bool is_slot)
{
    constants_forget(constants, 1U << number);
    *(is_slot ? &constants->holds_slot : &constants->holds_value) |= 1U << number;
    constants->values[number] = value;
}

/* `number` is negative for any other kind of register. */
static inline bool constants_hold(const struct constants *constants, int number)
{
    return number >= 0 && constants->holds_value >> number & 1;
}

/* For a call or jump through a register. */
static inline void constants_give_target(const struct constants *constants, int number,
                                         struct decoded *decoded)
{
    if (number < 0 || !((constants->holds_value | constants->holds_slot) >> number & 1))
        return;
    decoded->kind = constants_hold(constants, number) ? REFERS_TO_TARGET : REFERS_TO_SLOT;
    decoded->reference = constants->values[number];
}
