/* Reports the traces that LuaJIT gives up, in the words of -jv. */
#pragma once

#include "adapters/luajit/vm.h"

/* Call it when a recording has started. */
void aborts_prepare(lua_State *L, struct recording *recording);

/* The stack has the arguments of the event "abort". */
void aborts_report(lua_State *L, struct vm *vm);
