/* The part of Lua 5.1's C interface that we use. It is frozen, so the build needs no LuaJIT. */
#pragma once

#include <stddef.h>

typedef struct lua_State lua_State;
typedef int (*lua_CFunction)(lua_State *L);

typedef struct {
    int event;
    const char *name, *namewhat, *what, *source;
    int currentline, nups, linedefined, lastlinedefined;
    char short_src[60];
    int private_fields[4];
} lua_Debug;

enum { LUA_REGISTRYINDEX = -10000, LUA_GLOBALSINDEX = -10002 };
enum { LUA_TNIL = 0, LUA_TSTRING = 4, LUA_TTABLE = 5, LUA_TFUNCTION = 6 };

#define lua_upvalueindex(n) (LUA_GLOBALSINDEX - (n))
#define lua_pop(L, n) lua_settop(L, -1 - (n))

lua_State *luaL_newstate(void);
void lua_close(lua_State *L);
int luaopen_package(lua_State *L);

int lua_gettop(lua_State *L);
void lua_settop(lua_State *L, int index);
void lua_replace(lua_State *L, int index);
int lua_type(lua_State *L, int index);
int lua_rawequal(lua_State *L, int a, int b);
double lua_tonumber(lua_State *L, int index);
ptrdiff_t lua_tointeger(lua_State *L, int index);
const char *lua_tolstring(lua_State *L, int index, size_t *length);
void *lua_touserdata(lua_State *L, int index);
const void *lua_topointer(lua_State *L, int index);
size_t lua_objlen(lua_State *L, int index);

void lua_pushnil(lua_State *L);
void lua_pushboolean(lua_State *L, int value);
void lua_pushvalue(lua_State *L, int index);
void lua_pushinteger(lua_State *L, ptrdiff_t number);
void lua_pushstring(lua_State *L, const char *text);
void lua_pushcclosure(lua_State *L, lua_CFunction function, int upvalue_count);
void *lua_newuserdata(lua_State *L, size_t size);
void lua_createtable(lua_State *L, int array_size, int hash_size);

void lua_getfield(lua_State *L, int index, const char *key);
void lua_setfield(lua_State *L, int index, const char *key);
void lua_rawget(lua_State *L, int index);
void lua_rawset(lua_State *L, int index);
void lua_rawgeti(lua_State *L, int index, int key);
void lua_rawseti(lua_State *L, int index, int key);
int lua_next(lua_State *L, int index);
int lua_setmetatable(lua_State *L, int index);

void lua_call(lua_State *L, int argument_count, int result_count);
int lua_cpcall(lua_State *L, lua_CFunction function, void *argument);
int lua_getinfo(lua_State *L, const char *what, lua_Debug *info);
const char *lua_getlocal(lua_State *L, const lua_Debug *info, int number);

void luaL_checktype(lua_State *L, int argument, int type);
const char *luaL_optlstring(lua_State *L, int argument, const char *otherwise, size_t *length);
int luaL_loadstring(lua_State *L, const char *source);
