/* Follows LuaJIT's trace recorder, to learn which call and bytecode each IR instruction is from. */
#pragma once

#include "adapters/luajit/vm.h"

/* `function` is an index in the Lua stack. */
void recording_start(lua_State *L, struct recording *recording, int trace, int function, int pc);

/* LuaJIT is about to record this bytecode. `pc` is -1 for a built-in function. */
void recording_step(lua_State *L, struct vm *vm, int function, int pc, int depth);

/* Lets go of the recorded functions, which the program may want collected. */
void recording_end(lua_State *L, struct recording *recording);

int32_t recording_outermost_frame(const struct recording *recording, int32_t frame);

/* The innermost place that has both within it. Within one frame, and where no frame is common to
 * them, that is `first`'s. */
struct place recording_common_place(const struct recording *recording, struct place first,
                                    struct place second);
