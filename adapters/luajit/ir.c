#include "adapters/luajit/ir.h"

#include "adapters/luajit/internals.h"
#include "adapters/luajit/recording.h"

/* These opcodes have had the same numbers since LuaJIT 2.0. The rest are known by their modes. */
enum { IR_NOP = 12, IR_BASE, IR_PVAL, IR_LOOP = 17, IR_USE, IR_PHI, IR_RENAME };
enum { MODE_COMMUTATIVE = 0x10, MODE_IS_STRONG = 0x80 };
enum { KIND_MASK = 0x60, KIND_LOAD = 0x40, KIND_STORE = 0x60 };
enum { TYPE_MASK = 0x1f, TYPE_IS_GUARD = 0x80, REGISTER_SUNK = 253, REGISTER_SINK = 254 };
enum { MAX_SLOTS = 256, SNAPSHOT_HEADER = 2 };

/* How many instructions of the loop, which folding has made unlike any original, may be skipped. */
enum { LOOK_AHEAD = 8 };

/* False if the IR has ended. */
static bool ask_for_instruction(lua_State *L, struct vm *vm, uint32_t ref,
                                struct instruction *instruction)
{
    enum { MODE = -5, OPCODE_AND_TYPE, FIRST, SECOND, REGISTER };
    lua_pushvalue(L, VM_TRACEIR);
    lua_pushinteger(L, vm->recording.trace);
    lua_pushinteger(L, ref);
    lua_call(L, 2, -MODE);
    bool exists = lua_type(L, MODE) != LUA_TNIL;
    ptrdiff_t opcode_and_type = lua_tointeger(L, OPCODE_AND_TYPE);
    uint8_t reg = (uint8_t)lua_tointeger(L, REGISTER);
    *instruction = (struct instruction){
        .operands = {(int32_t)lua_tointeger(L, FIRST), (int32_t)lua_tointeger(L, SECOND)},
        .opcode = (uint8_t)(opcode_and_type >> 8),
        .mode = (uint8_t)lua_tointeger(L, MODE),
        .type = (uint8_t)opcode_and_type,
        .is_sunk = reg == REGISTER_SUNK || reg == REGISTER_SINK,
    };
    lua_pop(L, -MODE);
    if (exists)
        vm->modes[instruction->opcode] = instruction->mode + 1;
    return exists;
}

static bool read_instruction(lua_State *L, struct vm *vm, uint32_t ref,
                             struct instruction *instruction)
{
    if (!vm->current)
        return ask_for_instruction(L, vm, ref, instruction);
    if (REFERENCE_BIAS + ref >= vm->current->end_ref)
        return false;
    const struct raw_instruction *raw = &vm->current->code[REFERENCE_BIAS + ref];
    /* Registers are assigned in a copy. Here the field may also be half of a reference. */
    if (!vm->modes[raw->opcode] || raw->reg == REGISTER_SINK)
        return ask_for_instruction(L, vm, ref, instruction);
    *instruction = (struct instruction){
        .opcode = raw->opcode, .mode = (uint8_t)(vm->modes[raw->opcode] - 1), .type = raw->type};
    for (int i = 0; i < 2; i++)
        instruction->operands[i] =
            raw->operands[i] -
            (operand_mode(instruction, i) == MODE_REFERENCE ? REFERENCE_BIAS : 0);
    return true;
}

/* CARG is the only instruction that makes a value of no type from two others. */
static bool is_argument(const struct instruction *instruction)
{
    return instruction->opcode > IR_RENAME && (instruction->mode & ~MODE_IS_STRONG) == 0 &&
           (instruction->type & TYPE_MASK) == 0;
}

static bool read_code(lua_State *L, struct vm *vm, struct ir *ir)
{
    const struct recording *recording = &vm->recording;
    for (uint32_t ref = 0; LIST_MAKE_ROOM(ir->code); ref++, ir->code.count++) {
        struct instruction *instruction = &ir->code.items[ref];
        if (!read_instruction(L, vm, ref, instruction))
            return true;
        uint8_t opcode = instruction->opcode;
        instruction->place =
            ref < recording->origins.count ? recording->origins.items[ref] : recording->now;
        if ((opcode >= IR_NOP && opcode <= IR_PVAL) || (opcode >= IR_LOOP && opcode <= IR_RENAME))
            instruction->place.frame = NO_FRAME;
        else
            instruction->is_guard = instruction->type & TYPE_IS_GUARD && !instruction->is_sunk;
        instruction->is_argument = is_argument(instruction);
        instruction->is_operation = opcode != IR_NOP && opcode != IR_BASE && opcode != IR_LOOP &&
                                    opcode != IR_RENAME && !instruction->is_argument;
        ir->operation_count += instruction->is_operation;
        ir->guard_count += instruction->is_guard;
        if (opcode == IR_LOOP)
            ir->loop = ref;
    }
    return false;
}

static uint32_t integer_at(lua_State *L, int key)
{
    lua_rawgeti(L, -1, key);
    uint32_t value = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

/* False if there is no such exit. Either way, one value is pushed. */
static bool push_snapshot(lua_State *L, int trace, uint32_t exit)
{
    lua_pushvalue(L, VM_TRACESNAP);
    lua_pushinteger(L, trace);
    lua_pushinteger(L, exit);
    lua_call(L, 2, 1);
    return lua_type(L, -1) == LUA_TTABLE;
}

/* The first instruction that may take the exit, or -1 if there is no such exit. */
static int64_t read_exit(lua_State *L, const struct vm *vm, uint32_t exit)
{
    if (vm->current)
        return exit < vm->current->snapshot_count
                   ? vm->current->snapshots[exit].ref - REFERENCE_BIAS
                   : -1;
    int64_t first = push_snapshot(L, vm->recording.trace, exit) ? (int64_t)integer_at(L, 0) : -1;
    lua_pop(L, 1);
    return first;
}

/* `slots` gets the value of each Lua slot that has changed when the loop comes round. */
static void read_loop_slots(lua_State *L, int trace, const struct ir *ir, int32_t *slots)
{
    for (uint32_t exit = 0; exit < ir->exits.count; exit++) {
        if (ir->exits.items[exit] != ir->loop)
            continue;
        int end = push_snapshot(L, trace, exit) ? (int)lua_objlen(L, -1) : 0;
        for (int i = SNAPSHOT_HEADER; i < end; i++) {
            uint32_t entry = integer_at(L, i);
            slots[entry >> 24] = (int32_t)(entry & 0xffff) - REFERENCE_BIAS;
        }
        lua_pop(L, 1);
    }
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

bool ir_read(lua_State *L, struct vm *vm, struct ir *ir)
{
    if (!read_code(L, vm, ir))
        return false;
    for (int64_t first; (first = read_exit(L, vm, ir->exits.count)) >= 0;)
        if (!LIST_ADD(ir->exits, first < ir->code.count ? (uint32_t)first : ir->code.count))
            return false;
    if (!ir->loop)
        return true;
    int32_t slots[MAX_SLOTS] = {0};
    read_loop_slots(L, vm->recording.trace, ir, slots);
    int32_t *values = calloc(ir->loop, sizeof *values);
    if (!values)
        return false;
    place_loop(&vm->recording, ir, slots, values);
    free(values);
    return true;
}

void ir_release(struct ir *ir)
{
    free(ir->code.items);
    free(ir->exits.items);
}
