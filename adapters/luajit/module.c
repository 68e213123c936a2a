/* A C module that announces the traces of the LuaJIT state that loads it. It needs only what
 * jit.attach and jit.util offer, and adds nothing to the globals or to package.loaded. */
#include "adapters/excuse.h"
#include "adapters/luajit/events.h"
#include "adapters/luajit/loaded.h"
#include "adapters/luajit/source.h"
#include "adapters/luajit/vmdef.h"

#include <jitbeacon/jitbeacon.h>

#define STATE_KEY "jitbeacon.vm"

/* The finalizer of the struct vm, which runs when the Lua state is closed. */
static int close_vm(lua_State *L)
{
    struct vm *vm = lua_touserdata(L, 1);
    loaded_remove_all(vm, NULL);
    free(vm->traces.items);
    free(vm->stub_ids.items);
    vmdef_free(vm->vmdef);
    free(vm->recording.frames.items);
    free(vm->recording.origins.items);
    for (size_t i = 0; i < SOURCE_SLOTS; i++)
        source_free(vm->sources[i]);
    *vm = (struct vm){0};
    return 0;
}

/* A string of a loaded module, or "". It lasts while the module has it. */
static const char *text_in_module(lua_State *L, const char *module, const char *field)
{
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_getfield(L, -1, module);
    if (lua_type(L, -1) == LUA_TTABLE)
        lua_getfield(L, -1, field);
    const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, NULL) : "";
    lua_settop(L, top);
    return text;
}

static void push_vm(lua_State *L)
{
    struct vm *vm = lua_newuserdata(L, sizeof *vm);
    *vm = (struct vm){
        .counts_exits = jb_wanted() & JB_WANT_COUNTS,
        .vmdef =
            vmdef_new(text_in_module(L, "package", "path"), text_in_module(L, "jit", "version")),
    };
    lua_createtable(L, 0, 1);
    lua_pushcclosure(L, close_vm, 0);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, STATE_KEY);
}

static void push_weak_table(lua_State *L)
{
    lua_createtable(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushstring(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

/* As `require` would, but it leaves no mark. */
static void push_module(lua_State *L, const char *name)
{
    int result = lua_gettop(L) + 1;
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_getfield(L, -1, name);
    if (lua_type(L, -1) != LUA_TTABLE) {
        lua_getfield(L, LUA_REGISTRYINDEX, "_PRELOAD");
        lua_getfield(L, -1, name);
        lua_pushstring(L, name);
        lua_call(L, 1, 1);
    }
    lua_replace(L, result);
    lua_settop(L, result);
}

static int start(lua_State *L)
{
    static const char *const utilities[] = {"funcinfo",      "traceir",   "tracesnap", "tracemc",
                                            "traceexitstub", "traceinfo", "funcbc"};
    enum { JIT = 2, UTIL };
    push_module(L, "jit");
    push_module(L, "jit.util");

    push_vm(L);
    lua_createtable(L, 64, 0);
    push_weak_table(L);
    lua_getfield(L, JIT, "attach");
    luaL_loadstring(L, EVENTS_CHAIN_SOURCE);
    for (size_t i = 0; i < sizeof utilities / sizeof *utilities; i++) {
        lua_getfield(L, UTIL, utilities[i]);
        luaL_checktype(L, -1, LUA_TFUNCTION);
    }
    lua_pushcclosure(L, events_attach, VM_UPVALUE_COUNT);
    lua_pushvalue(L, JIT);
    lua_call(L, 1, 0);
    return 0;
}

JB_API int luaopen_jitbeacon(lua_State *L);

/* It raises no error, and does nothing the second time. */
int luaopen_jitbeacon(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY);
    if (lua_type(L, -1) == LUA_TNIL && lua_cpcall(L, start, NULL) != 0)
        adapter_excuse("its LuaJIT lacks jit.attach or jit.util");
    return 0;
}
