/* LuaJIT's words for its opcodes and errors. Their numbers change between versions, and the only
 * table is the file jit/vmdef.lua. We read it as text, so nothing runs and nothing is loaded. */
#pragma once

#include "adapters/luajit/vm.h"

enum vmdef_table {
    VMDEF_BYTECODES,
    VMDEF_OPCODES,
    VMDEF_MATH,
    VMDEF_FIELDS,
    VMDEF_CALLS,
    VMDEF_ERRORS,
    VMDEF_BUILTINS,
    VMDEF_TABLE_COUNT
};

/* Takes package.path and jit.version, and reads nothing yet. NULL if memory has run out. */
struct vmdef *vmdef_new(const char *search_path, const char *version);
void vmdef_free(struct vmdef *vmdef);

/* NULL if it is not known. `vmdef` may be NULL. */
const char *vmdef_word(struct vmdef *vmdef, enum vmdef_table table, uint32_t number);
