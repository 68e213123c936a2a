/* Hands compiled traces over to libjitbeacon. */
#pragma once

#include "adapters/luajit/vm.h"

/* The trace of vm->recording has been compiled. */
void traces_announce(lua_State *L, struct vm *vm);
