#include "adapters/luajit/aborts.h"

#include "adapters/luajit/names.h"
#include "adapters/luajit/vmdef.h"
#include "lib/clock.h"

#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <string.h>

enum { FUNCTION = 3, PC, ERROR, DETAIL };
enum { MAX_ERROR_BYTES = 256, MAX_REASON_BYTES = 512, NO_OPCODE = -2 };

/* Of the bytecode at which a root trace starts. */
static int first_opcode(lua_State *L, const struct recording *recording)
{
    if (recording->parent)
        return NO_OPCODE;
    lua_pushvalue(L, VM_FUNCBC);
    lua_rawgeti(L, VM_FUNCTIONS, 1);
    lua_pushinteger(L, recording->start.pc);
    lua_call(L, 2, 1);
    int opcode = (uint8_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return opcode;
}

void aborts_prepare(lua_State *L, struct recording *recording)
{
    if (recording->trace)
        recording->first_opcode = first_opcode(L, recording);
}

/* There is no event for it. LuaJIT turns the bytecode into its neighbour, which never gets hot. */
static bool is_blacklisted(lua_State *L, const struct recording *recording)
{
    return abs(first_opcode(L, recording) - recording->first_opcode) == 1;
}

/* Pushes a field of what jit.util.funcinfo says. `pc` is a stack index too. */
static void push_fact(lua_State *L, int function, int pc, const char *field)
{
    lua_pushvalue(L, VM_FUNCINFO);
    lua_pushvalue(L, function);
    lua_pushvalue(L, pc);
    lua_call(L, 2, 1);
    lua_getfield(L, -1, field);
}

static const char *describe_detail(lua_State *L, struct vm *vm, const char *format)
{
    const char *word = NULL;
    if (lua_type(L, DETAIL) == LUA_TFUNCTION) {
        push_fact(L, DETAIL, PC, "ffid");
        word = vmdef_word(vm->vmdef, VMDEF_BUILTINS, (uint32_t)lua_tointeger(L, -1));
    } else if (strstr(format, "bytecode") || strstr(format, "IR instruction")) {
        word = vmdef_word(vm->vmdef, strstr(format, "bytecode") ? VMDEF_BYTECODES : VMDEF_OPCODES,
                          (uint32_t)lua_tointeger(L, DETAIL));
    } else {
        lua_pushvalue(L, DETAIL);
        word = lua_tolstring(L, -1, NULL);
    }
    return word ? word : "?";
}

static void describe_error(lua_State *L, struct vm *vm, char text[MAX_ERROR_BYTES])
{
    uint32_t number = (uint32_t)lua_tointeger(L, ERROR);
    const char *format = vmdef_word(vm->vmdef, VMDEF_ERRORS, number);
    const char *mark = format ? strchr(format, '%') : NULL;
    if (lua_type(L, ERROR) == LUA_TSTRING)
        snprintf(text, MAX_ERROR_BYTES, "%s", lua_tolstring(L, ERROR, NULL));
    else if (!format)
        snprintf(text, MAX_ERROR_BYTES, "trace error %u", number);
    else if (!mark || !mark[1])
        snprintf(text, MAX_ERROR_BYTES, "%s", format);
    else
        snprintf(text, MAX_ERROR_BYTES, "%.*s%s%s", (int)(mark - format), format,
                 describe_detail(L, vm, format), mark + 2);
}

void aborts_report(lua_State *L, struct vm *vm)
{
    const struct recording *recording = &vm->recording;
    uint64_t duration_ns = jbi_now_ns() - recording->start_ns;
    lua_settop(L, DETAIL);
    char error[MAX_ERROR_BYTES], reason[MAX_REASON_BYTES];
    describe_error(L, vm, error);
    push_fact(L, FUNCTION, PC, "loc");
    const char *place = lua_tolstring(L, -1, NULL);
    snprintf(reason, sizeof reason, "%s at %s (%s from line %u%s)", error, place ? place : "?",
             is_side_trace(recording) ? "side trace" : "trace",
             line_of_place(L, vm, recording->start),
             is_blacklisted(L, recording) ? ", now blacklisted" : "");
    struct function_name function;
    name_frame(L, vm, 0, &function);
    jb_jit_report(&(struct jb_jit_event){
        .size = sizeof(struct jb_jit_event),
        .kind = JB_JIT_ABORTED,
        .name = function.name,
        .file = function.file,
        .line = function.line,
        .tier = TRACE_TIER,
        .reason = reason,
        .duration_ns = duration_ns,
    });
    free(function.file);
    lua_settop(L, DETAIL);
}
