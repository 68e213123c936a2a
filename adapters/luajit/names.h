/* What to call a Lua function, which has no name of its own. */
#pragma once

#include "adapters/luajit/source.h"

struct function_name {
    char name[MAX_NAME_BYTES];
    char *file; /* The caller frees it. NULL if memory has run out. */
    uint32_t line;
};

void name_frame(lua_State *L, struct vm *vm, int32_t frame, struct function_name *result);

/* 0 if it is not known. */
uint32_t line_of_place(lua_State *L, const struct vm *vm, struct place place);
