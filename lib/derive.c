/* Every branch is followed from the entry, and each instruction must be met with one frame only.
 * Unlike a crash trace, an exception acts on a rule, so whatever is in doubt gives none.
 * A depth counts bytes down from one word above the stack pointer at the entry, and 0 means that
 * there is none. */
#include "lib/derive.h"

#include "lib/crash/arch.h"
#include "lib/sinks/code_facts.h"

#include <stdlib.h>

enum { WORD = 8, MAX_CODE_BYTES = 1 << 20, MAX_DEPTH = 1 << 30 };

/* What is known of a byte of code. An instruction's first has FIRST_FRAME + its frame's index. */
enum { UNREACHED, INSIDE_INSTRUCTION, FIRST_FRAME };

struct frame {
    int32_t sp, fp;
    int32_t slots[JBI_GENERAL_REGISTERS]; /* Where each register is, from its save to its reload. */
};

struct function {
    const uint8_t *code;
    uint32_t size, *marks;
    struct jbi_buffer frames, pending; /* The second holds offsets that are yet to be decoded. */
    bool has_return;
};

static const struct frame empty_frame = {.sp = WORD};

static bool is_same(const struct frame *a, const struct frame *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static const struct frame *frame_at(const struct function *function, uint32_t offset)
{
    return (const struct frame *)function->frames.data + (function->marks[offset] - FIRST_FRAME);
}

static int32_t depth_of(const struct frame *frame, unsigned base, int32_t offset)
{
    int64_t from = base == JBI_SP ? frame->sp : base == JBI_FP ? frame->fp : 0;
    return from && from - offset > 0 && from - offset < MAX_DEPTH ? (int32_t)(from - offset) : 0;
}

/* `depth` is what the register now points to. */
static bool assign(struct frame *frame, unsigned reg, int32_t depth)
{
    if (reg == JBI_SP)
        frame->sp = depth;
    if (reg == JBI_FP)
        frame->fp = depth;
    return !(JBI_KEPT_REGISTERS & JBI_BIT(reg)) || frame->slots[reg];
}

static bool store(struct frame *frame, int32_t depth, unsigned reg)
{
    if (!depth)
        return true;
    for (unsigned other = 0; other < JBI_GENERAL_REGISTERS; other++)
        if (frame->slots[other] && abs(frame->slots[other] - depth) < WORD)
            return false;
    if (JBI_KEPT_REGISTERS & JBI_BIT(reg) && !frame->slots[reg] && depth % WORD == 0)
        frame->slots[reg] = depth;
    return depth >= 2 * WORD; /* Anything less is the return address, or the caller's. */
}

static bool load(struct frame *frame, unsigned reg, int32_t depth)
{
    bool is_allowed = assign(frame, reg, 0);
    if (reg != JBI_NO_REGISTER && frame->slots[reg] == depth)
        frame->slots[reg] = 0;
    return is_allowed;
}

static bool pop(struct frame *frame, unsigned reg)
{
    int32_t depth = frame->sp;
    frame->sp = depth_of(frame, JBI_SP, WORD);
    return load(frame, reg, depth) && depth != WORD;
}

static bool act(struct frame *frame, const struct jbi_action *it)
{
    switch (it->effect) {
    case JBI_EFFECT_PUSH:
        frame->sp = depth_of(frame, JBI_SP, -WORD);
        return store(frame, frame->sp, it->from);
    case JBI_EFFECT_POP:
        return pop(frame, it->to);
    case JBI_EFFECT_ADD:
        return assign(frame, it->to, depth_of(frame, it->from, it->offset));
    case JBI_EFFECT_STORE:
        return store(frame, depth_of(frame, it->to, it->offset), it->from);
    case JBI_EFFECT_LOAD:
        return load(frame, it->to, depth_of(frame, it->from, it->offset));
    case JBI_EFFECT_LEAVE:
        frame->sp = frame->fp;
        return pop(frame, JBI_FP);
    default:
        return true;
    }
}

static bool execute(struct frame *frame, const struct jbi_instruction *it)
{
    for (unsigned i = 0; i < JBI_MAX_ACTIONS; i++)
        if (!act(frame, &it->actions[i]))
            return false;
    for (uint64_t left = it->overwritten; left; left &= left - 1)
        if (!assign(frame, (unsigned)__builtin_ctzll(left), 0))
            return false;
    return !it->hides_effect;
}

/* Only a tail call may leave the function: other code could come back with any frame. */
static bool reach(struct function *function, uint64_t offset, const struct frame *frame)
{
    if (offset >= function->size)
        return is_same(frame, &empty_frame);
    uint32_t *mark = &function->marks[offset];
    if (*mark != UNREACHED)
        return *mark != INSIDE_INSTRUCTION && is_same(frame, frame_at(function, (uint32_t)offset));
    struct jbi_buffer *frames = &function->frames;
    if (!frames->size || !is_same(frame, (const struct frame *)(frames->data + frames->size) - 1))
        jbi_buffer_put(frames, frame, sizeof *frame);
    *mark = FIRST_FRAME + (uint32_t)(frames->size / sizeof *frame) - 1;
    jbi_buffer_put(&function->pending, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t));
    return !frames->failed && !function->pending.failed;
}

static struct jbi_instruction decode(const struct function *function, uint32_t offset)
{
    return jbi_arch_decode(function->code + offset, function->size - offset, offset);
}

/* A subroutine within the function would run its instructions with another frame. */
static bool is_plain_call(const struct function *function, const struct jbi_instruction *call,
                          uint32_t next, const struct frame *frame)
{
    for (unsigned reg = 0; reg < JBI_GENERAL_REGISTERS; reg++)
        if (frame->sp && frame->slots[reg] > frame->sp)
            return false;
    uint64_t target =
        jbi_arch_call_before(function->code + next - call->length, call->length, next).target;
    return target == 0 || target >= function->size;
}

static bool follow(struct function *function, uint32_t offset)
{
    struct frame frame = *frame_at(function, offset);
    struct jbi_instruction it = decode(function, offset);
    uint32_t next = offset + it.length;
    for (uint32_t inside = offset + 1; inside < next; inside++) {
        if (function->marks[inside] != UNREACHED)
            return false;
        function->marks[inside] = INSIDE_INSTRUCTION;
    }
    if (!execute(&frame, &it) || (frame.sp ? frame.sp < WORD : !frame.fp))
        return false;
    switch (it.flow) {
    case JBI_FLOW_NEXT:
        return next < function->size && reach(function, next, &frame);
    case JBI_FLOW_CALL: /* One at the very end does not return. */
        return is_plain_call(function, &it, next, &frame) &&
               (next == function->size || reach(function, next, &frame));
    case JBI_FLOW_BRANCH:
        return reach(function, it.target, &frame) && reach(function, next, &frame);
    case JBI_FLOW_JUMP:
        return reach(function, it.target, &frame);
    case JBI_FLOW_RETURN:
        function->has_return = true;
        return is_same(&frame, &empty_frame);
    case JBI_FLOW_JUMP_BY_POINTER:
    case JBI_FLOW_JUMP_ANYWHERE:
        return is_same(&frame, &empty_frame);
    default:
        return it.flow == JBI_FLOW_TRAP;
    }
}

static bool follow_all(struct function *function)
{
    bool is_clear = reach(function, 0, &empty_frame);
    while (is_clear && function->pending.size) {
        uint32_t offset;
        function->pending.size -= sizeof offset;
        memcpy(&offset, function->pending.data + function->pending.size, sizeof offset);
        is_clear = follow(function, offset);
    }
    return is_clear && function->has_return;
}

static void put_step(struct jbi_buffer *steps, uint32_t offset, enum jb_unwind_op op, unsigned reg,
                     int32_t value)
{
    struct jb_unwind_step step = {offset, (uint16_t)op, (uint16_t)reg, value};
    jbi_buffer_put(steps, &step, sizeof step);
}

/* Each frame is built anew from the empty one. Only the difference reaches the table. */
static void put_frame(struct jbi_buffer *steps, uint32_t offset, const struct frame *frame)
{
    int32_t sp = frame->sp ? frame->sp : WORD;
    if (offset)
        put_step(steps, offset, JB_UNWIND_RECALL, 0, 0);
    put_step(steps, offset, JB_UNWIND_REMEMBER, 0, 0);
    put_step(steps, offset, JB_UNWIND_ALLOCATE, 0, sp - WORD);
    for (unsigned reg = 0; reg < JBI_GENERAL_REGISTERS; reg++)
        if (frame->slots[reg])
            put_step(steps, offset, JB_UNWIND_SAVE, reg, sp - frame->slots[reg]);
    if (frame->fp)
        put_step(steps, offset, JB_UNWIND_SET_FRAME, JBI_FP, sp - frame->fp);
}

/* Rules cover the whole range, so what was not reached must be padding: it could be a landing pad
 * or a second function. */
static bool put_frames(struct jbi_buffer *steps, const struct function *function)
{
    const struct frame *last = NULL;
    for (uint32_t offset = 0, padding_end = 0; offset < function->size; offset++) {
        if (function->marks[offset] >= FIRST_FRAME) {
            const struct frame *frame = frame_at(function, offset);
            if (!last || !is_same(last, frame))
                put_frame(steps, offset, frame);
            last = frame;
        } else if (function->marks[offset] == UNREACHED && offset >= padding_end) {
            padding_end =
                offset + jbi_arch_padding_length(function->code + offset, function->size - offset);
            if (padding_end == offset)
                return false;
        }
    }
    return !steps->failed;
}

bool jbi_derive_steps(struct jbi_buffer *steps, uint64_t start, uint32_t size, const void *bytes)
{
    struct jbi_event event = {.kind = JB_EVENT_LOAD, .start = start, .bytes = bytes};
    struct jbi_buffer copy = {0};
    struct function function = {.size = size};
    if (size <= MAX_CODE_BYTES && jbi_code_copy(&copy, &event, size) == 0) {
        function.code = copy.data;
        function.marks = calloc(size, sizeof *function.marks);
    }
    bool is_derived = function.marks && follow_all(&function) && put_frames(steps, &function);
    free(function.marks);
    jbi_buffer_free(&function.frames);
    jbi_buffer_free(&function.pending);
    jbi_buffer_free(&copy);
    return is_derived;
}
