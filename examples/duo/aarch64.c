/* The back end for AArch64. The accumulator is x9, and the slots are at x19. */
#include "machine.h"
#include "thread.h"

#include <string.h>

#if defined(__aarch64__)

/* x16 and x17 never outlive one of this file's functions. */
enum { VALUE = 9, SCRATCH = 16, OTHER_SCRATCH = 17, SLOT_BASE = 19, SP = 31, ZERO = 31 };
enum { FRAME_SIZE_OFFSET = 4, FRAME_SIZE_STEP = 2 }; /* In the prologue. */
enum condition { EQUAL = 0, NOT_EQUAL = 1, LESS = 11, GREATER = 12 };

static const unsigned numbers[] = {
    [ACCUMULATOR] = VALUE, [FIRST] = 0, [SECOND] = 1, [THIRD] = 2, [SPARE] = 10};

/* Opcodes. Those that end in _INT are on 32 bits. */
#define ADD 0x8b000000
#define ADD_SHIFTED_16 0x8b004000
#define ADD_TO_SP 0x8b206000
#define SUBTRACT 0xcb000000
#define SUBTRACT_FROM_SP 0xcb206000
#define MULTIPLY 0x9b007c00
#define AND 0x8a000000
#define OR 0xaa000000
#define COMPARE 0xeb000000
#define ADD_NUMBER 0x91000000
#define SUBTRACT_NUMBER 0xd1000000
#define LOAD 0xf9400000
#define STORE 0xf9000000
#define LOAD_INT 0xb9400000
#define STORE_INT 0xb9000000
#define MOVE_WIDE 0xd2800000
#define KEEP_WIDE 0xf2800000
#define JUMP 0x14000000
#define CALL 0x94000000
#define JUMP_IF 0x54000000
#define JUMP_IF_NOT_ZERO 0xb5000000
#define JUMP_IF_INT_ZERO 0x34000000
#define RETURN_TO_CALLER 0xd65f03c0
#define DISTANCE_MASK 0x03ffffff

static void put(struct assembler *out, uint32_t instruction)
{
    emit(out, &instruction, sizeof instruction);
}

static void rewrite(struct assembler *out, uint32_t offset, uint32_t instruction)
{
    memcpy(out->code.start + offset, &instruction, sizeof instruction);
}

static void operate(struct assembler *out, uint32_t opcode, unsigned to, unsigned left,
                    unsigned right)
{
    put(out, opcode | right << 16 | left << 5 | to);
}

static void operate_with(struct assembler *out, uint32_t opcode, unsigned to, unsigned left,
                         unsigned number)
{
    put(out, opcode | number << 10 | left << 5 | to);
}

static void move(struct assembler *out, unsigned to, unsigned from)
{
    operate(out, OR, to, ZERO, from);
}

static uint32_t set_quarter(unsigned to, uint64_t number, unsigned quarter)
{
    return (quarter ? KEEP_WIDE : MOVE_WIDE) | quarter << 21 |
           (uint32_t)(uint16_t)(number >> 16 * quarter) << 5 | to;
}

static void set(struct assembler *out, unsigned to, uint64_t number)
{
    for (unsigned quarter = 0; quarter < 4; quarter++)
        if (!quarter || (uint16_t)(number >> 16 * quarter))
            put(out, set_quarter(to, number, quarter));
}

static void offset_by(struct assembler *out, unsigned to, unsigned base, uint64_t offset)
{
    if (offset < 1 << 12) {
        operate_with(out, ADD_NUMBER, to, base, (unsigned)offset);
    } else {
        set(out, OTHER_SCRATCH, offset);
        operate(out, ADD_TO_SP, to, base, OTHER_SCRATCH);
    }
}

/* A load or a store. The opcode's top two bits give the size. */
static void transfer(struct assembler *out, uint32_t opcode, unsigned reg, unsigned base,
                     uint64_t offset)
{
    uint64_t scaled = offset >> (opcode >> 30);
    if (scaled >= 1 << 12) {
        offset_by(out, OTHER_SCRATCH, base, offset);
        base = OTHER_SCRATCH;
        scaled = 0;
    }
    operate_with(out, opcode, reg, base, (unsigned)scaled);
}

static unsigned number_of(enum base base)
{
    return base == SLOTS ? SLOT_BASE : SP;
}

void emit_clear(struct assembler *out)
{
    set(out, VALUE, 0);
}

void emit_number(struct assembler *out, enum reg to, int64_t number)
{
    set(out, numbers[to], (uint64_t)number);
}

void emit_small_number(struct assembler *out, enum reg to, uint32_t number)
{
    set(out, numbers[to], number);
}

void emit_load(struct assembler *out, enum reg to, enum base base, int32_t offset)
{
    transfer(out, LOAD, numbers[to], number_of(base), (uint64_t)offset);
}

void emit_store(struct assembler *out, enum reg from, enum base base, int32_t offset)
{
    transfer(out, STORE, numbers[from], number_of(base), (uint64_t)offset);
}

void emit_address(struct assembler *out, enum reg to, enum base base, int32_t offset)
{
    offset_by(out, numbers[to], number_of(base), (uint64_t)offset);
}

void emit_binary(struct assembler *out, char symbol, int32_t offset)
{
    transfer(out, LOAD, SCRATCH, SLOT_BASE, (uint64_t)offset);
    uint32_t opcode = symbol == '+'   ? ADD
                      : symbol == '-' ? SUBTRACT
                      : symbol == '*' ? MULTIPLY
                      : symbol == '&' ? AND
                                      : COMPARE;
    operate(out, opcode, opcode == COMPARE ? ZERO : VALUE, SCRATCH, VALUE);
    enum condition condition = symbol == '<' ? LESS : symbol == '>' ? GREATER : EQUAL;
    if (opcode == COMPARE)
        put(out, 0x9a9f07e0 | (condition ^ 1) << 12 | VALUE); /* cset */
}

/* Returns the variable's offset from the thread pointer, which it puts in the scratch register. */
static uint64_t find_thread_local(struct assembler *out, const void *variable)
{
    put(out, 0xd53bd040 | SCRATCH); /* mrs ..., tpidr_el0 */
    return (uintptr_t)variable - (uintptr_t)__builtin_thread_pointer();
}

void emit_load_thread_local(struct assembler *out, enum reg to, const void *variable)
{
    transfer(out, LOAD, numbers[to], SCRATCH, find_thread_local(out, variable));
}

void emit_store_thread_local(struct assembler *out, enum reg from, const void *variable)
{
    transfer(out, STORE, numbers[from], SCRATCH, find_thread_local(out, variable));
}

/* `offset` fits in an instruction. */
static void count(struct assembler *out, unsigned base, uint64_t offset)
{
    transfer(out, LOAD, OTHER_SCRATCH, base, offset);
    operate_with(out, ADD_NUMBER, OTHER_SCRATCH, OTHER_SCRATCH, 1);
    transfer(out, STORE, OTHER_SCRATCH, base, offset);
}

void emit_thread_count(struct assembler *out, const uint64_t *counter)
{
    offset_by(out, SCRATCH, SCRATCH, find_thread_local(out, counter));
    count(out, SCRATCH, 0);
}

void emit_shared_count(struct assembler *out, const _Atomic uint64_t *counter)
{
    set(out, VALUE, (uintptr_t)counter);
    put(out, 0xc85f7d30); /* 1: ldxr x16, [x9] */
    operate_with(out, ADD_NUMBER, SCRATCH, SCRATCH, 1);
    put(out, 0xc8117d30); /* stxr w17, x16, [x9] */
    put(out, 0x35ffffb1); /* cbnz w17, 1b */
}

uint32_t emit_jump(struct assembler *out)
{
    put(out, JUMP);
    return here(out) - sizeof(uint32_t);
}

/* A conditional branch reaches only 1 MiB, so it just skips a plain one. */
static uint32_t emit_jump_unless(struct assembler *out, uint32_t branch)
{
    put(out, branch | 2 << 5);
    return emit_jump(out);
}

uint32_t emit_jump_if_zero(struct assembler *out, enum reg reg)
{
    return emit_jump_unless(out, JUMP_IF_NOT_ZERO | numbers[reg]);
}

uint32_t emit_jump_if_word_is_zero(struct assembler *out, const uint32_t *word)
{
    set(out, VALUE, (uintptr_t)word);
    transfer(out, LOAD_INT, VALUE, VALUE, 0);
    return emit_jump_if_zero(out, ACCUMULATOR);
}

uint32_t emit_jump_unless_int_is_zero(struct assembler *out)
{
    return emit_jump_unless(out, JUMP_IF_INT_ZERO | VALUE);
}

static uint32_t emit_jump_on(struct assembler *out, unsigned left, enum condition condition,
                             unsigned right)
{
    operate(out, COMPARE, ZERO, left, right);
    return emit_jump_unless(out, JUMP_IF | (condition ^ 1));
}

uint32_t emit_jump_if_first_slot_is_equal(struct assembler *out)
{
    transfer(out, LOAD, SCRATCH, SLOT_BASE, 0);
    return emit_jump_on(out, SCRATCH, EQUAL, VALUE);
}

void aim(struct assembler *out, uint32_t jump, uint32_t offset)
{
    rewrite(out, jump, JUMP | ((offset - jump) / 4 & DISTANCE_MASK));
}

void emit_jump_to(struct assembler *out, enum reg address)
{
    put(out, 0xd61f0000 | numbers[address] << 5); /* br */
}

void emit_call(struct assembler *out, uintptr_t function)
{
    set(out, SCRATCH, function);
    put(out, 0xd63f0000 | SCRATCH << 5); /* blr */
    move(out, VALUE, 0);
}

uint32_t emit_linked_call(struct assembler *out)
{
    uint32_t offset = here(out);
    put(out, CALL);
    move(out, VALUE, 0);
    return offset;
}

/* The heap is smaller than the 128 MiB that it reaches. A bl may be rewritten while it runs. */
uint32_t linked_call_word(const uint8_t *at, const uint8_t *target)
{
    return CALL | ((uint32_t)(target - at) / 4 & DISTANCE_MASK);
}

static void save_with_link(struct assembler *out, enum jb_register reg)
{
    put(out, 0xa9bf7be0 | reg); /* stp ..., x30, [sp, -16]! */
    mark_step(out, JB_UNWIND_PUSH, JB_X30, 0);
    mark_step(out, JB_UNWIND_PUSH, reg, 0);
}

static void restore_and_return(struct assembler *out, enum jb_register reg)
{
    put(out, 0xa8c17be0 | reg); /* ldp ..., x30, [sp], 16 */
    mark_step(out, JB_UNWIND_POP, reg, 0);
    mark_step(out, JB_UNWIND_POP, JB_X30, 0);
    move(out, 0, VALUE);
    put(out, RETURN_TO_CALLER);
}

void emit_prologue(struct assembler *out, int32_t frame_size)
{
    save_with_link(out, JB_X19);
    for (unsigned quarter = 0; quarter < 2; quarter++)
        put(out, set_quarter(SCRATCH, (uint64_t)frame_size, quarter));
    operate(out, SUBTRACT_FROM_SP, SP, SP, SCRATCH);
    mark_step(out, JB_UNWIND_ALLOCATE, 0, frame_size);
    move(out, SLOT_BASE, 0);
}

void resize_frame(struct assembler *out, int32_t frame_size)
{
    for (unsigned quarter = 0; quarter < 2; quarter++)
        rewrite(out, FRAME_SIZE_OFFSET + 4 * quarter,
                set_quarter(SCRATCH, (uint64_t)frame_size, quarter));
    out->steps[FRAME_SIZE_STEP].value = frame_size;
}

void emit_epilogue(struct assembler *out, int32_t frame_size)
{
    offset_by(out, SP, SP, (uint64_t)frame_size);
    mark_step(out, JB_UNWIND_ALLOCATE, 0, -frame_size);
    restore_and_return(out, JB_X19);
}

void emit_stub(struct assembler *out, uintptr_t function, const void *second)
{
    save_with_link(out, JB_X29);
    emit_number(out, SECOND, (intptr_t)second);
    emit_call(out, function);
    restore_and_return(out, JB_X29);
}

/* The registers of the call profiler's fast paths. */
enum { CALLS = 10, TOP, CALL_FRAME, PARENT, KEY, NODE };

static void miss_if(struct assembler *out, struct misses *misses, unsigned left,
                    enum condition condition, unsigned right)
{
    misses->jumps[misses->count++] = emit_jump_on(out, left, condition, right);
}

static void miss_if_timed(struct assembler *out, struct misses *misses, unsigned mode)
{
    put(out, 0x927f0000 | mode << 5 | SCRATCH); /* and ..., JB_CALLS_TIMED */
    miss_if(out, misses, SCRATCH, NOT_EQUAL, ZERO);
}

/* Leaves the thread's mode in the scratch register. */
static void load_calls(struct assembler *out)
{
    transfer(out, LOAD, CALLS, SCRATCH, find_thread_local(out, &self.calls));
    transfer(out, LOAD_INT, TOP, CALLS, IN_CALLS(top));
    transfer(out, LOAD, CALL_FRAME, CALLS, IN_CALLS(frames));
    operate(out, ADD, CALL_FRAME, CALL_FRAME, TOP);
    transfer(out, LOAD_INT, SCRATCH, CALLS, IN_CALLS(mode));
}

/* Finds the parent's child, if it is in the first slot that it could have. */
static void find_child(struct assembler *out, struct misses *misses)
{
    operate(out, ADD_SHIFTED_16, NODE, KEY, PARENT);
    set(out, SCRATCH, JB_CALLS_HASH_FACTOR);
    operate(out, MULTIPLY, NODE, NODE, SCRATCH);
    operate(out, 0xd360fc00, NODE, NODE, 0); /* lsr ..., 32 */
    transfer(out, LOAD_INT, SCRATCH, CALLS, IN_CALLS(mask));
    operate(out, AND, NODE, NODE, SCRATCH);
    transfer(out, LOAD, SCRATCH, CALLS, IN_CALLS(table));
    operate(out, ADD, NODE, NODE, SCRATCH);
    transfer(out, LOAD, NODE, NODE, 0);
    miss_if(out, misses, NODE, EQUAL, ZERO);
    transfer(out, LOAD, SCRATCH, NODE, IN_NODE(key));
    miss_if(out, misses, SCRATCH, NOT_EQUAL, KEY);
    transfer(out, LOAD, SCRATCH, NODE, IN_NODE(parent));
    miss_if(out, misses, SCRATCH, NOT_EQUAL, PARENT);
}

/* Moves the top by a frame, and tells samplers that the node is now the innermost. */
static void publish(struct assembler *out, uint32_t add_or_subtract)
{
    operate_with(out, add_or_subtract, TOP, TOP, CALL_FRAME_BYTES);
    transfer(out, STORE_INT, TOP, CALLS, IN_CALLS(top));
    transfer(out, LOAD, SCRATCH, CALLS, IN_CALLS(position));
    transfer(out, STORE, NODE, SCRATCH, 0);
}

void emit_fast_enter(struct assembler *out, struct misses *misses, int32_t id, enum jb_how how)
{
    load_calls(out);
    miss_if(out, misses, SCRATCH, NOT_EQUAL, VALUE);
    miss_if_timed(out, misses, VALUE);
    transfer(out, LOAD_INT, SCRATCH, CALLS, IN_CALLS(limit));
    miss_if(out, misses, SCRATCH, EQUAL, TOP);
    transfer(out, LOAD, PARENT, CALL_FRAME, IN_FRAME(node));
    set(out, KEY, (uint64_t)id);
    find_child(out, misses);
    count(out, NODE, IN_NODE(counts) + how * sizeof(uint64_t));
    publish(out, ADD_NUMBER);
    set(out, SCRATCH, JB_TOKEN_STEP);
    transfer(out, LOAD, VALUE, CALLS, IN_CALLS(serial));
    operate(out, ADD, VALUE, VALUE, SCRATCH);
    transfer(out, STORE, VALUE, CALLS, IN_CALLS(serial));
    operate(out, OR, VALUE, VALUE, TOP);
    transfer(out, STORE, VALUE, CALL_FRAME, CALL_FRAME_BYTES + IN_FRAME(token));
    transfer(out, STORE, NODE, CALL_FRAME, CALL_FRAME_BYTES + IN_FRAME(node));
    transfer(out, STORE, KEY, CALL_FRAME, CALL_FRAME_BYTES + IN_FRAME(key));
}

void emit_fast_leave(struct assembler *out, struct misses *misses)
{
    load_calls(out);
    miss_if_timed(out, misses, SCRATCH);
    put(out, 0x2a0003e0 | SCRATCH); /* mov w16, w0 */
    miss_if(out, misses, SCRATCH, NOT_EQUAL, TOP);
    transfer(out, LOAD, SCRATCH, CALL_FRAME, IN_FRAME(token));
    miss_if(out, misses, SCRATCH, NOT_EQUAL, numbers[FIRST]);
    operate_with(out, SUBTRACT_NUMBER, CALL_FRAME, CALL_FRAME, CALL_FRAME_BYTES);
    transfer(out, LOAD, NODE, CALL_FRAME, IN_FRAME(node));
    publish(out, SUBTRACT_NUMBER);
}

#endif
