#include "adapters/luajit/ir.h"

#include "adapters/luajit/recording.h"

/* These opcodes have had the same numbers since LuaJIT 2.0. The rest are known by their modes. */
enum { IR_NOP = 12, IR_BASE, IR_PVAL, IR_LOOP = 17, IR_USE, IR_PHI, IR_RENAME };
enum { MODE_REFERENCE = 0, MODE_LITERAL = 1, MODE_COMMUTATIVE = 0x10 };
enum { KIND_MASK = 0x60, KIND_LOAD = 0x40, KIND_STORE = 0x60 };
enum { TYPE_IS_GUARD = 0x80 };
enum { MAX_SLOTS = 256, SNAPSHOT_HEADER = 2, REFERENCE_BIAS = 0x8000 };

/* How many instructions of the loop, which folding has made unlike any original, may be skipped. */
enum { LOOK_AHEAD = 8 };

static bool read_code(lua_State *L, const struct recording *recording, struct ir *ir)
{
    for (uint32_t ref = 0;; ref++) {
        lua_pushvalue(L, VM_TRACEIR);
        lua_pushinteger(L, recording->trace);
        lua_pushinteger(L, ref);
        lua_call(L, 2, 4);
        bool exists = lua_type(L, -4) != LUA_TNIL;
        ptrdiff_t opcode_and_type = lua_tointeger(L, -3);
        struct instruction instruction = {
            .place =
                ref < recording->origins.count ? recording->origins.items[ref] : recording->now,
            .operands = {(int32_t)lua_tointeger(L, -2), (int32_t)lua_tointeger(L, -1)},
            .opcode = (uint8_t)(opcode_and_type >> 8),
            .mode = (uint8_t)lua_tointeger(L, -4),
            .type = (uint8_t)opcode_and_type,
        };
        lua_pop(L, 4);
        if (!exists)
            return true;
        uint8_t opcode = instruction.opcode;
        if ((opcode >= IR_NOP && opcode <= IR_PVAL) || (opcode >= IR_LOOP && opcode <= IR_RENAME))
            instruction.place.frame = NO_FRAME;
        else
            instruction.is_guard = instruction.type & TYPE_IS_GUARD;
        if (opcode == IR_LOOP)
            ir->loop = ref;
        if (!LIST_ADD(ir->code, instruction))
            return false;
    }
}

static uint32_t integer_at(lua_State *L, int key)
{
    lua_rawgeti(L, -1, key);
    uint32_t value = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

/* `slots` gets the value of each Lua slot that has changed when the loop comes round. */
static bool read_snapshots(lua_State *L, int trace, struct ir *ir, int32_t *slots)
{
    for (;;) {
        lua_pushvalue(L, VM_TRACESNAP);
        lua_pushinteger(L, trace);
        lua_pushinteger(L, ir->exits.count);
        lua_call(L, 2, 1);
        if (lua_type(L, -1) != LUA_TTABLE) {
            lua_pop(L, 1);
            return true;
        }
        uint32_t first = integer_at(L, 0);
        if (ir->loop && first == ir->loop) {
            for (int i = SNAPSHOT_HEADER, end = (int)lua_objlen(L, -1); i < end; i++) {
                uint32_t entry = integer_at(L, i);
                slots[entry >> 24] = (int32_t)(entry & 0xffff) - REFERENCE_BIAS;
            }
        }
        lua_pop(L, 1);
        if (!LIST_ADD(ir->exits, first < ir->code.count ? first : ir->code.count))
            return false;
    }
}

static int operand_mode(const struct instruction *instruction, int operand)
{
    return instruction->mode >> (2 * operand) & 3;
}

static bool is_slot_load(const struct instruction *instruction)
{
    return (instruction->mode & KIND_MASK) == KIND_LOAD &&
           operand_mode(instruction, 0) == MODE_LITERAL;
}

/* The copy of `wanted` among the next instructions of the loop, or 0. */
static uint32_t find_copy(const struct ir *ir, uint32_t next, const struct instruction *wanted)
{
    const int32_t *operands = wanted->operands;
    for (uint32_t ref = next; ref < ir->code.count && ref < next + LOOK_AHEAD; ref++) {
        const struct instruction *copy = &ir->code.items[ref];
        bool is_swapped = (copy->mode & MODE_COMMUTATIVE) && copy->operands[0] != operands[0];
        if (copy->opcode == wanted->opcode && copy->operands[is_swapped] == operands[0] &&
            copy->operands[!is_swapped] == operands[1])
            return ref;
    }
    return 0;
}

/* A load that was not repeated has the value that the first round stored there, or else its own. */
static int32_t value_of_dropped_load(const struct ir *ir, uint32_t load, int32_t address)
{
    for (uint32_t ref = ir->loop; --ref > load;) {
        const struct instruction *store = &ir->code.items[ref];
        if ((store->mode & KIND_MASK) == KIND_STORE && store->operands[0] == address &&
            operand_mode(store, 1) == MODE_REFERENCE)
            return store->operands[1];
    }
    return (int32_t)load;
}

/* LuaJIT makes a loop by going through the recorded instructions again with new operands, and
 * keeps no note of which became which. So we go the same way. `values` has, for each recorded
 * instruction, the one that has its value in the second round. */
static void place_loop(const struct recording *recording, struct ir *ir, const int32_t *slots,
                       int32_t *values)
{
    struct instruction *code = ir->code.items;
    struct place last = recording->start;
    uint32_t next = ir->loop + 1;
    for (uint32_t ref = 1; ref < ir->loop; ref++) {
        struct instruction wanted = code[ref];
        values[ref] = (int32_t)ref;
        if (wanted.place.frame == NO_FRAME)
            continue;
        if (is_slot_load(&wanted)) {
            int32_t value = slots[wanted.operands[0] % MAX_SLOTS];
            values[ref] = value ? value : (int32_t)ref;
            continue;
        }
        for (int i = 0; i < 2; i++)
            if (operand_mode(&wanted, i) == MODE_REFERENCE && wanted.operands[i] > 0 &&
                wanted.operands[i] < (int32_t)ref)
                wanted.operands[i] = values[wanted.operands[i]];
        uint32_t copy = find_copy(ir, next, &wanted);
        if (copy) {
            for (; next < copy; next++)
                code[next].place = recording_common_place(recording, last, wanted.place);
            code[next++].place = last = wanted.place;
            values[ref] = (int32_t)copy;
        } else if ((wanted.mode & KIND_MASK) == KIND_LOAD) {
            values[ref] = value_of_dropped_load(ir, ref, wanted.operands[0]);
        }
    }
    /* The rest keep the place where the recording ended, which is the loop's own. */
}

bool ir_read(lua_State *L, const struct recording *recording, struct ir *ir)
{
    int32_t slots[MAX_SLOTS] = {0};
    if (!read_code(L, recording, ir) || !read_snapshots(L, recording->trace, ir, slots))
        return false;
    if (!ir->loop)
        return true;
    int32_t *values = calloc(ir->loop, sizeof *values);
    if (!values)
        return false;
    place_loop(recording, ir, slots, values);
    free(values);
    return true;
}

void ir_release(struct ir *ir)
{
    free(ir->code.items);
    free(ir->exits.items);
}
