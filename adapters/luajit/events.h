/* LuaJIT has one handler for each event. We share ours with whoever else calls jit.attach. */
#pragma once

#include "adapters/luajit/vm.h"

/* Lua source for VM_CHAIN. By the tail call, the program's handler sees the stack that it would. */
#define EVENTS_CHAIN_SOURCE                                                                        \
    "local ours, theirs = ... return function(...) ours(...) return theirs(...) end"

/* Takes the table `jit` from the stack, attaches our handlers and replaces jit.attach. */
int events_attach(lua_State *L);
