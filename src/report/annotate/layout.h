/* Which bytes of a body are instructions, and where each starts. JITs put tables, constants and
 * headers among their code, which throw a disassembler that only reads on. */
#pragma once

#include "base/vec.h"
#include "report/annotate/disassembler.h"

/* One for each byte. */
enum byte_role {
    BYTE_UNSETTLED,
    BYTE_WITHIN, /* It continues whatever is before it. */
    BYTE_INSTRUCTION,
    BYTE_DATA,    /* A constant, or a run of bytes that are no code. */
    BYTE_POINTER, /* Eight bytes that hold an address in the body. */
    BYTE_ROLE = 7,
    BYTE_IS_TARGET = 8, /* A flag: something in the body jumps or points here. */
    BYTE_IS_START = 16, /* A flag: no instruction may reach across this place. */
};

struct layout_hints {
    VEC(uint64_t) sure;   /* Offsets at which the processor was seen. */
    VEC(uint64_t) likely; /* Return addresses, and the offsets of lines and notes. */
};

/* Returns `code.size` roles, none unsettled, which the caller frees. */
uint8_t *layout_find(struct disassembler *disassembler, struct machine_code code,
                     const struct layout_hints *hints);
