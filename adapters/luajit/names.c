/* The name at a call site is not used: it differs from caller to caller, and after a tail call it
 * is that of another function. */
#include "adapters/luajit/names.h"

#include "adapters/luajit/internals.h"

#include <stdio.h>
#include <string.h>

enum { MAX_PARAMETER_BYTES = 1024, MAX_MODULE_FIELDS = 2000 };
enum { NAME_KEY = -1 };

/* Of the function on top of the stack, as "a,b,". */
static bool list_parameters(lua_State *L, char list[MAX_PARAMETER_BYTES])
{
    size_t used = 0;
    const char *parameter;
    list[0] = '\0';
    for (int number = 1; used < MAX_PARAMETER_BYTES && (parameter = lua_getlocal(L, NULL, number));
         number++)
        used += (size_t)snprintf(list + used, MAX_PARAMETER_BYTES - used, "%s,", parameter);
    return used < MAX_PARAMETER_BYTES;
}

/* The key under which the table on top of the stack has `function`, or NULL. */
static const char *find_field(lua_State *L, int function)
{
    int table = lua_gettop(L);
    const char *found = NULL;
    lua_pushnil(L);
    for (int seen = 0; !found && seen < MAX_MODULE_FIELDS && lua_next(L, table); seen++) {
        if (lua_rawequal(L, -1, function) && lua_type(L, -2) == LUA_TSTRING)
            found = lua_tolstring(L, -2, NULL);
        lua_pop(L, 1);
    }
    lua_settop(L, table);
    return found;
}

static void name_by_module(lua_State *L, int function, char *name)
{
    name[0] = '\0';
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    int modules = lua_gettop(L);
    for (lua_pushnil(L); !name[0] && lua_next(L, modules); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING)
            continue;
        const char *module = lua_tolstring(L, -2, NULL);
        const char *field = lua_type(L, -1) == LUA_TTABLE ? find_field(L, function) : NULL;
        if (field && strcmp(module, "_G") != 0)
            snprintf(name, MAX_NAME_BYTES, "%s.%s", module, field);
        else if (field || lua_rawequal(L, -1, function))
            snprintf(name, MAX_NAME_BYTES, "%s", field ? field : module);
    }
    lua_settop(L, modules - 1);
}

/* Replaces the function on top of the stack with what we have learnt of it: a table of its name
 * and, for each bytecode, its line. Traces go over the same ground again and again. */
static void find_known_facts(lua_State *L)
{
    lua_pushvalue(L, -1);
    lua_rawget(L, VM_FACTS);
    if (lua_type(L, -1) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_createtable(L, 0, 4);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, VM_FACTS);
    }
    lua_replace(L, -2);
}

/* Of the function on top of the stack. */
static void push_name(lua_State *L, const struct source *source, const lua_Debug *info)
{
    char name[MAX_NAME_BYTES] = "(main chunk)", parameters[MAX_PARAMETER_BYTES];
    if (strcmp(info->what, "main") != 0 &&
        (!source || !list_parameters(L, parameters) ||
         !source_name_function(source, info->linedefined, parameters, name))) {
        name_by_module(L, lua_gettop(L), name);
        const char *slash = strrchr(info->source, '/');
        if (!name[0] && info->source[0] == '@')
            snprintf(name, sizeof name, "%s:%d", slash ? slash + 1 : info->source + 1,
                     info->linedefined);
    }
    lua_pushstring(L, name[0] ? name : "(anonymous)");
}

void name_frame(lua_State *L, struct vm *vm, int32_t frame, struct function_name *result)
{
    int top = lua_gettop(L), facts = top + 1;
    lua_rawgeti(L, VM_FUNCTIONS, frame + 1);
    find_known_facts(L);
    lua_Debug info;
    lua_rawgeti(L, VM_FUNCTIONS, frame + 1);
    lua_getinfo(L, ">S", &info);
    const struct source *source = source_find(vm, info.source);
    const char *file = info.source[0] == '@' ? info.source + 1 : info.short_src;
    result->file = strdup(source && source->path ? source->path : file);
    result->line = info.linedefined > 0 ? (uint32_t)info.linedefined : 0;

    lua_rawgeti(L, facts, NAME_KEY);
    if (lua_type(L, -1) == LUA_TNIL) {
        lua_rawgeti(L, VM_FUNCTIONS, frame + 1);
        push_name(L, source, &info);
        lua_pushvalue(L, -1);
        lua_rawseti(L, facts, NAME_KEY);
    }
    memcpy(result->name, lua_tolstring(L, -1, NULL), lua_objlen(L, -1) + 1);
    lua_settop(L, top);
}

uint32_t line_of_place(lua_State *L, const struct vm *vm, struct place place)
{
    if (vm->current)
        return internals_line(vm->recording.frames.items[place.frame].function, (uint32_t)place.pc);
    int top = lua_gettop(L), facts = top + 1;
    lua_rawgeti(L, VM_FUNCTIONS, place.frame + 1);
    find_known_facts(L);
    lua_rawgeti(L, facts, place.pc);
    if (lua_type(L, -1) == LUA_TNIL) {
        lua_pushvalue(L, VM_FUNCINFO);
        lua_rawgeti(L, VM_FUNCTIONS, place.frame + 1);
        lua_pushinteger(L, place.pc);
        lua_call(L, 2, 1);
        lua_getfield(L, -1, "currentline");
        lua_pushvalue(L, -1);
        lua_rawseti(L, facts, place.pc);
    }
    ptrdiff_t line = lua_tointeger(L, -1);
    lua_settop(L, top);
    return line > 0 ? (uint32_t)line : 0;
}
