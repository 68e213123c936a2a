/* The IR of a finished trace, with the place in the program that each instruction comes from. */
#pragma once

#include "adapters/luajit/vm.h"

enum { REFERENCE_BIAS = 0x8000 };
enum { MODE_REFERENCE = 0, MODE_LITERAL = 1 };

struct instruction {
    struct place place;  /* NO_FRAME if it has no machine code of its own. */
    int32_t operands[2]; /* References to constants are negative. */
    uint32_t offset;     /* Its machine code starts no earlier. Set by layout_find. */
    uint32_t text;       /* Where its line is in the listing, or 0. */
    uint8_t opcode, mode, type;
    bool is_operation, is_guard, is_argument;
    bool is_sunk; /* An allocation or a store that is done only at an exit. */
};

static inline int operand_mode(const struct instruction *instruction, int operand)
{
    return instruction->mode >> (2 * operand) & 3;
}

struct ir {
    LIST_OF(struct instruction) code;
    LIST_OF(uint32_t) exits; /* For each exit, the first instruction that may take it. */
    uint32_t loop;           /* Where the loop's body is repeated, or 0. */
    uint32_t operation_count, guard_count;
};

/* False if memory has run out. Either way, `ir` is to be released. */
bool ir_read(lua_State *L, struct vm *vm, struct ir *ir);
void ir_release(struct ir *ir);
