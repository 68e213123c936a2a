#include "adapters/luajit/internals.h"

#include <string.h>

/* The start of lua_State. */
struct raw_thread {
    uint64_t header[2];
    const uint64_t *global_state;
    uint64_t gc_list, base, top;
};

/* The start of GCfunc. */
struct raw_function {
    uint8_t header[10], builtin_number;
    uint64_t environment, gc_list;
    const struct raw_prototype *after_prototype; /* Its bytecode. */
};

/* GCproto. */
struct raw_prototype {
    uint8_t header[12];
    uint32_t bytecode_count;
    uint64_t others[6];
    const void *chunk_name;
    int32_t first_line, line_count;
    const void *lines; /* From bytecode 1 on, counted from the first line. */
    uint64_t names[2];
};

/* The compiler's state follows the global state, in one block of over 5000 bytes. */
enum { MAX_GLOBAL_STATE_WORDS = 256, STRING_HEADER_BYTES = 24, STACK_SLOT_BYTES = 8 };

static const struct raw_prototype *prototype_of(const void *function)
{
    return ((const struct raw_function *)function)->after_prototype - 1;
}

static uint32_t length_of(const char *text)
{
    uint32_t length;
    memcpy(&length, text - sizeof length, sizeof length);
    return length;
}

/* It follows no pointer, and so is safe with any layout. */
static bool has_wide_references(lua_State *L)
{
    const volatile struct raw_thread *thread = (const void *)L;
    uint64_t top = thread->top;
    lua_pushnil(L);
    bool agrees = thread->top == top + STACK_SLOT_BYTES &&
                  thread->top - thread->base == (uint64_t)lua_gettop(L) * STACK_SLOT_BYTES;
    lua_pop(L, 1);
    return agrees;
}

static bool agrees_on_string(lua_State *L)
{
    size_t length;
    lua_pushstring(L, "linedefined");
    const char *text = lua_tolstring(L, -1, &length);
    bool agrees = length_of(text) == length;
    lua_pop(L, 1);
    return agrees;
}

static bool has_field(lua_State *L, const char *name, ptrdiff_t value)
{
    lua_getfield(L, -1, name);
    bool agrees = lua_tointeger(L, -1) == value;
    lua_pop(L, 1);
    return agrees;
}

static bool agrees_on_function(lua_State *L, int function)
{
    const struct raw_prototype *prototype = prototype_of(lua_topointer(L, function));
    lua_pushvalue(L, VM_FUNCINFO);
    lua_pushvalue(L, function);
    lua_call(L, 1, 1);
    bool agrees =
        has_field(L, "bytecodes", prototype->bytecode_count) &&
        has_field(L, "linedefined", prototype->first_line) &&
        has_field(L, "lastlinedefined", (ptrdiff_t)prototype->first_line + prototype->line_count);
    lua_pop(L, 1);
    return agrees;
}

static bool agrees_on_ir(const struct raw_trace *trace, const struct ir *ir)
{
    for (uint32_t ref = 0; ref < ir->code.count; ref++) {
        const struct raw_instruction *raw = &trace->code[REFERENCE_BIAS + ref];
        const struct instruction *known = &ir->code.items[ref];
        if (raw->opcode != known->opcode ||
            (raw->operands[0] - known->operands[0]) % REFERENCE_BIAS != 0)
            return false;
    }
    for (uint32_t exit = 0; exit < ir->exits.count; exit++)
        if (trace->snapshots[exit].ref != REFERENCE_BIAS + ir->exits.items[exit])
            return false;
    return true;
}

const struct raw_trace *internals_find(lua_State *L, const struct ir *ir, const void *machine_code,
                                       uint32_t size, int function)
{
    if (ir->exits.count < 2 || !has_wide_references(L) || !agrees_on_string(L))
        return NULL;
    const uint64_t *words = ((const struct raw_thread *)(const void *)L)->global_state;
    for (size_t i = 0; i < MAX_GLOBAL_STATE_WORDS; i++) {
        const struct raw_trace *trace = (const void *)(words + i);
        if (trace->machine_code == machine_code && trace->machine_code_size == size &&
            trace->end_ref == REFERENCE_BIAS + ir->code.count &&
            trace->snapshot_count == ir->exits.count)
            return agrees_on_ir(trace, ir) && agrees_on_function(L, function) ? trace : NULL;
    }
    return NULL;
}

const char *internals_string(const void *string, uint32_t *length)
{
    const char *text = (const char *)string + STRING_HEADER_BYTES;
    *length = length_of(text);
    return text;
}

unsigned internals_builtin_number(const void *function)
{
    return ((const struct raw_function *)function)->builtin_number;
}

const char *internals_chunk_name(const void *function)
{
    return (const char *)prototype_of(function)->chunk_name + STRING_HEADER_BYTES;
}

uint32_t internals_line(const void *function, uint32_t pc)
{
    const struct raw_prototype *prototype = prototype_of(function);
    if (!prototype->lines || pc >= prototype->bytecode_count)
        return 0;
    uint32_t first = (uint32_t)prototype->first_line;
    if (pc-- == 0)
        return first;
    if (prototype->line_count <= UINT8_MAX)
        return first + ((const uint8_t *)prototype->lines)[pc];
    if (prototype->line_count <= UINT16_MAX)
        return first + ((const uint16_t *)prototype->lines)[pc];
    return first + ((const uint32_t *)prototype->lines)[pc];
}
