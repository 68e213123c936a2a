/* LuaJIT's own structures, in 2.1 with 64-bit references. Reading them is several times cheaper
 * than jit.util, and jit.util.tracek cannot be used at all: it loads the FFI into the program.
 * They are used only once they have agreed with jit.util about a whole trace. */
#pragma once

#include "adapters/luajit/ir.h"

/* IRIns. A constant of 64 bits has its value in the next one. */
struct raw_instruction {
    uint16_t operands[2];
    uint8_t type, opcode, reg, spill;
};

/* SnapShot. */
struct raw_snapshot {
    uint32_t map_offset;
    uint16_t ref, others[3];
};

/* The start of GCtrace. References have REFERENCE_BIAS added. */
struct raw_trace {
    uint8_t header[10];
    uint16_t snapshot_count;
    uint32_t end_ref;
    uint64_t unused[2];
    const struct raw_instruction *code;
    uint64_t first_constant;
    const struct raw_snapshot *snapshots;
    uint64_t others[3];
    uint32_t first_bytecode, machine_code_size;
    const uint8_t *machine_code;
};

/* Where LuaJIT keeps the trace that it is compiling, or NULL. `ir` and the machine code are those
 * of the one that it has just finished, and `function` is a Lua function's index in the stack. */
const struct raw_trace *internals_find(lua_State *L, const struct ir *ir, const void *machine_code,
                                       uint32_t size, int function);

/* These take the address of an object, and need internals_find to have succeeded. */

const char *internals_string(const void *string, uint32_t *length);

/* 0 for a Lua function, 1 for one in C, or else the number of a built-in one. */
unsigned internals_builtin_number(const void *function);

/* Of a Lua function. The line is 0 if it is not known. */
const char *internals_chunk_name(const void *function);
uint32_t internals_line(const void *function, uint32_t pc);
