#include "adapters/luajit/recording.h"

#include "adapters/luajit/internals.h"

/* Far above any trace of LuaJIT's, whose IR ends at 32768 instructions. */
enum { MAX_FRAMES = 1 << 16 };

static bool enter(lua_State *L, struct recording *recording, int function, struct place call,
                  int depth)
{
    struct frame frame = {lua_topointer(L, function), call, depth, false};
    if (recording->frames.count == MAX_FRAMES || !LIST_ADD(recording->frames, frame))
        return false;
    lua_pushvalue(L, function);
    lua_rawseti(L, VM_FUNCTIONS, (int)recording->frames.count);
    recording->now.frame = (int32_t)recording->frames.count - 1;
    return true;
}

void recording_start(lua_State *L, struct recording *recording, int trace, int function, int pc)
{
    recording_end(L, recording);
    if (!enter(L, recording, function, (struct place){NO_FRAME, 0}, 0))
        return;
    recording->now.pc = pc;
    recording->start = recording->now;
    recording->trace = trace;
}

/* Unlike traceinfo, traceir tells how long the IR is without making garbage. */
static bool has_instruction(lua_State *L, const struct vm *vm, uint32_t ref)
{
    if (vm->current)
        return REFERENCE_BIAS + ref < vm->current->end_ref;
    lua_pushvalue(L, VM_TRACEIR);
    lua_pushinteger(L, vm->recording.trace);
    lua_pushinteger(L, ref);
    lua_call(L, 2, 1);
    bool exists = lua_type(L, -1) != LUA_TNIL;
    lua_pop(L, 1);
    return exists;
}

static bool follow(lua_State *L, struct vm *vm, int function, int pc, int depth)
{
    struct recording *recording = &vm->recording;
    bool is_first = recording->origins.count == 0;
    while (has_instruction(L, vm, recording->origins.count))
        if (!LIST_ADD(recording->origins, recording->now))
            return false;
    if (pc < 0) /* Its work counts for the line that calls it. */
        return true;

    struct frame *frames = recording->frames.items;
    if (is_first) /* A side trace starts at the depth of its parent's exit. */
        frames[0].depth = depth;
    /* Bytecode 0 is a function's header. After a tail call it has the depth of the frame it ends.
     */
    bool is_call = pc == 0 && !is_first;
    struct place caller = recording->now;
    while (caller.frame != NO_FRAME && frames[caller.frame].depth > depth - is_call)
        caller = frames[caller.frame].call;

    if (!is_call && caller.frame != NO_FRAME &&
        frames[caller.frame].function == lua_topointer(L, function)) {
        recording->now.frame = caller.frame;
    } else {
        if (!is_call) /* It has returned to a frame that was there before the trace. */
            caller.frame = NO_FRAME;
        if (!enter(L, recording, function, caller, depth))
            return false;
    }
    recording->now.pc = pc;
    recording->frames.items[recording->now.frame].has_run = pc > 0;
    return true;
}

void recording_step(lua_State *L, struct vm *vm, int function, int pc, int depth)
{
    if (vm->recording.trace && !follow(L, vm, function, pc, depth))
        recording_end(L, &vm->recording);
}

void recording_end(lua_State *L, struct recording *recording)
{
    for (; recording->frames.count > 0; recording->frames.count--) {
        lua_pushnil(L);
        lua_rawseti(L, VM_FUNCTIONS, (int)recording->frames.count);
    }
    recording->origins.count = 0;
    recording->trace = 0;
}

int32_t recording_outermost_frame(const struct recording *recording, int32_t frame)
{
    while (recording->frames.items[frame].call.frame != NO_FRAME)
        frame = recording->frames.items[frame].call.frame;
    return frame;
}

struct place recording_common_place(const struct recording *recording, struct place first,
                                    struct place second)
{
    const struct frame *frames = recording->frames.items;
    while (first.frame != second.frame) {
        struct place *later = first.frame > second.frame ? &first : &second;
        if (frames[later->frame].call.frame == NO_FRAME)
            break;
        *later = frames[later->frame].call;
    }
    return first;
}
