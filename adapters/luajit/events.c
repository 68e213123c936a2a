#include "adapters/luajit/events.h"

#include "adapters/luajit/aborts.h"
#include "adapters/luajit/loaded.h"
#include "adapters/luajit/recording.h"
#include "adapters/luajit/traces.h"
#include "lib/clock.h"

#include <jitbeacon/jitbeacon.h>
#include <string.h>

#define HANDLERS "_VMEVENTS"                /* LuaJIT's table in the registry. */
#define THEIR_HANDLERS "jitbeacon.handlers" /* What would be there without us, by event. */

/* (what, trace, function, pc, parent or error, exit or detail) */
static int on_trace(lua_State *L)
{
    struct vm *vm = lua_touserdata(L, VM_STATE);
    struct recording *recording = &vm->recording;
    const char *what = lua_tolstring(L, 1, NULL);
    int trace = (int)lua_tointeger(L, 2);
    if (strcmp(what, "start") == 0) {
        /* Nothing else tells that a trace has been collected. */
        loaded_remove(vm, trace, "collected");
        recording_start(L, recording, trace, 3, (int)lua_tointeger(L, 4));
        recording->parent = (int)lua_tointeger(L, 5);
        recording->parent_exit = (int)lua_tointeger(L, 6);
        aborts_prepare(L, recording);
        recording->start_ns = jbi_now_ns();
        return 0;
    }
    if (strcmp(what, "stop") == 0 && trace == recording->trace)
        traces_announce(L, vm);
    else if (strcmp(what, "abort") == 0 && trace == recording->trace &&
             jb_wanted() & JB_WANT_EVENTS)
        aborts_report(L, vm);
    else if (strcmp(what, "flush") == 0)
        loaded_remove_all(vm, "flushed");
    recording_end(L, recording);
    return 0;
}

/* (trace, function, pc, depth) */
static int on_record(lua_State *L)
{
    struct vm *vm = lua_touserdata(L, VM_STATE);
    recording_step(L, vm, 2, (int)lua_tointeger(L, 3), (int)lua_tointeger(L, 4));
    return 0;
}

/* (trace, exit, registers...) */
static int on_exit_taken(lua_State *L)
{
    loaded_count_exit(lua_touserdata(L, VM_STATE), (int)lua_tointeger(L, 1),
                      (int)lua_tointeger(L, 2));
    return 0;
}

static const struct event {
    const char *name;
    lua_CFunction handler;
} events[] = {{"trace", on_trace}, {"record", on_record}, {"texit", on_exit_taken}};

/* A handler for the last would slow each exit. */
static const struct event *end_of_events(lua_State *L)
{
    const struct vm *vm = lua_touserdata(L, VM_STATE);
    return events + sizeof events / sizeof *events - !vm->counts_exits;
}

static void push_closure(lua_State *L, lua_CFunction function)
{
    for (int i = 1; i <= VM_UPVALUE_COUNT; i++)
        lua_pushvalue(L, lua_upvalueindex(i));
    lua_pushcclosure(L, function, VM_UPVALUE_COUNT);
}

/* The event's key in LuaJIT's table. */
static int key_of(const struct event *event)
{
    uint32_t hash = (uint32_t)strlen(event->name);
    for (const char *at = event->name; *at; at++)
        hash ^= (hash << 6 | hash >> 26) + (uint8_t)*at;
    return (int)(hash << 3);
}

/* `theirs` is the stack index of the program's own handler, or of nil. */
static void share(lua_State *L, const struct event *event, int theirs)
{
    lua_getfield(L, LUA_REGISTRYINDEX, THEIR_HANDLERS);
    lua_pushvalue(L, theirs);
    lua_setfield(L, -2, event->name);
    lua_pop(L, 1);

    lua_pushvalue(L, VM_ATTACH);
    if (lua_type(L, theirs) == LUA_TFUNCTION) {
        lua_pushvalue(L, VM_CHAIN);
        push_closure(L, event->handler);
        lua_pushvalue(L, theirs);
        lua_call(L, 2, 1);
    } else {
        push_closure(L, event->handler);
    }
    lua_pushstring(L, event->name);
    lua_call(L, 2, 0);
}

/* jit.attach(handler, event), or without an event to detach it from all. */
static int attach(lua_State *L)
{
    enum { HANDLER = 1, EVENT, THEIRS };
    luaL_checktype(L, HANDLER, LUA_TFUNCTION);
    const char *name = luaL_optlstring(L, EVENT, NULL, NULL);
    lua_settop(L, EVENT);
    lua_pushvalue(L, VM_ATTACH);
    lua_pushvalue(L, HANDLER);
    lua_pushvalue(L, EVENT);
    lua_call(L, 2, 0);

    lua_getfield(L, LUA_REGISTRYINDEX, THEIR_HANDLERS);
    for (const struct event *event = events; event < end_of_events(L); event++) {
        lua_getfield(L, THEIRS, event->name);
        if (name && strcmp(name, event->name) == 0)
            share(L, event, HANDLER);
        else if (!name && lua_rawequal(L, -1, HANDLER))
            share(L, event, EVENT);
        lua_pop(L, 1);
    }
    return 0;
}

int events_attach(lua_State *L)
{
    enum { JIT = 1, EARLIER_HANDLERS, EARLIER };
    lua_createtable(L, 0, 2);
    lua_setfield(L, LUA_REGISTRYINDEX, THEIR_HANDLERS);
    lua_getfield(L, LUA_REGISTRYINDEX, HANDLERS);
    for (const struct event *event = events; event < end_of_events(L); event++) {
        if (lua_type(L, EARLIER_HANDLERS) == LUA_TTABLE)
            lua_rawgeti(L, EARLIER_HANDLERS, key_of(event));
        else
            lua_pushnil(L);
        share(L, event, EARLIER);
        lua_pop(L, 1);
    }
    push_closure(L, attach);
    lua_setfield(L, JIT, "attach");
    return 0;
}
