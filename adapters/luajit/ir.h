/* The IR of a finished trace, with the place in the program that each instruction comes from. */
#pragma once

#include "adapters/luajit/vm.h"

struct instruction {
    struct place place;  /* NO_FRAME if it has no machine code of its own. */
    int32_t operands[2]; /* References to constants are negative. */
    uint8_t opcode, mode, type;
    bool is_guard;
};

struct ir {
    LIST_OF(struct instruction) code;
    LIST_OF(uint32_t) exits; /* For each exit, the first instruction that may take it. */
    uint32_t loop;           /* Where the loop's body is repeated, or 0. */
};

/* False if memory has run out. Either way, `ir` is to be released. */
bool ir_read(lua_State *L, const struct recording *recording, struct ir *ir);
void ir_release(struct ir *ir);
