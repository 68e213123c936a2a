/* A trace is straight-line code in a frame of fixed size, so one pass from start to end reads it.
 * The library cannot derive its rules: a bridge has no prologue, and most traces never return. */
#include "formats/pypy/machine_code.h"

enum { WORD = 8 };

struct reader {
    struct prologue *prologue;
    struct jbi_buffer *steps;
    uint32_t offset;  /* After the current instruction. */
    uint64_t unsaved; /* A bit for each register that the prologue has yet to save. */
    int32_t frame_size, depth, pushed;
    bool is_in_doubt;
};

static void add_step(struct reader *reader, enum jb_unwind_op op, unsigned reg, int32_t value)
{
    struct jb_unwind_step step = {reader->offset, (uint16_t)op, (uint16_t)reg, value};
    jbi_buffer_put(reader->steps, &step, sizeof step);
    if (reader->unsaved && reader->prologue->length < JBI_GENERAL_REGISTERS) {
        step.offset = 0;
        reader->prologue->steps[reader->prologue->length++] = step;
    }
}

static void grow_stack(struct reader *reader, int32_t bytes)
{
    if (!reader->frame_size)
        reader->frame_size = bytes;
    reader->depth += bytes;
    if (reader->depth == 0)
        add_step(reader, JB_UNWIND_REMEMBER, 0, 0);
    if (bytes)
        add_step(reader, JB_UNWIND_ALLOCATE, 0, bytes);
}

static void push(struct reader *reader, int32_t bytes)
{
    reader->pushed += bytes;
    grow_stack(reader, bytes);
}

static void follow_stack(struct reader *reader, const struct jbi_instruction *instruction)
{
    bool is_to_sp = instruction->actions->to == JBI_SP;
    if (instruction->actions->effect == JBI_EFFECT_PUSH) {
        push(reader, WORD);
    } else if (instruction->actions->effect == JBI_EFFECT_POP) {
        push(reader, -WORD);
    } else if (instruction->actions->effect == JBI_EFFECT_ADD && is_to_sp &&
               instruction->actions->from == JBI_SP) {
        grow_stack(reader, -instruction->actions->offset);
    } else if (instruction->actions->effect == JBI_EFFECT_STORE) {
        if (is_to_sp && reader->unsaved & JBI_BIT(instruction->actions->from)) {
            add_step(reader, JB_UNWIND_SAVE, instruction->actions->from,
                     instruction->actions->offset);
            reader->unsaved &= ~JBI_BIT(instruction->actions->from);
        }
    } else if (instruction->flow == JBI_FLOW_RETURN) {
        reader->is_in_doubt |= reader->depth != 0;
        reader->depth = reader->frame_size;
        add_step(reader, JB_UNWIND_RECALL, 0, 0);
    } else if (instruction->flow != JBI_FLOW_NEXT && instruction->flow != JBI_FLOW_BRANCH) {
        /* What is pushed before a call or a jump is for a helper, which pops it. */
        if (reader->pushed)
            push(reader, -reader->pushed);
    } else {
        reader->is_in_doubt |= (instruction->actions->effect != JBI_EFFECT_NONE && is_to_sp) ||
                               instruction->overwritten & JBI_BIT(JBI_SP);
    }
}

void pypy_machine_code_read(struct extent extent, const uint8_t *bytes, struct prologue *prologue,
                            struct machine_code *code)
{
    struct reader reader = {.prologue = prologue, .steps = &code->unwind_steps};
    if (extent.is_bridge) {
        jbi_buffer_put(reader.steps, prologue->steps, prologue->length * sizeof *prologue->steps);
        reader.depth = reader.frame_size = prologue->steps[0].value;
        reader.is_in_doubt = prologue->length == 0;
    } else {
        reader.unsaved = JBI_CALLEE_SAVED;
        prologue->length = 0;
    }
    for (uint64_t at = extent.start; at < extent.end;) {
        struct jbi_instruction instruction =
            jbi_arch_decode(bytes + (at - extent.start), extent.end - at, at);
        if (instruction.flow == JBI_FLOW_UNKNOWN) {
            reader.is_in_doubt = true;
            break;
        }
        if (instruction.flow == JBI_FLOW_BRANCH && at < extent.exits &&
            instruction.target >= extent.exits && instruction.target < extent.end) {
            struct exit_jump jump = {(uint32_t)(at - extent.start),
                                     (uint32_t)(instruction.target - extent.start)};
            jbi_buffer_put(&code->exit_jumps, &jump, sizeof jump);
        }
        at += instruction.length;
        reader.offset = (uint32_t)(at - extent.start);
        follow_stack(&reader, &instruction);
    }
    if (reader.unsaved)
        prologue->length = 0;
    if (reader.is_in_doubt || reader.unsaved || reader.depth != reader.frame_size ||
        reader.steps->failed)
        reader.steps->size = 0;
}

void pypy_machine_code_free(struct machine_code *code)
{
    jbi_buffer_free(&code->unwind_steps);
    jbi_buffer_free(&code->exit_jumps);
}
