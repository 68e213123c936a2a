/* A trace may return from the function that it starts in, or leave it by a tail call. No function
 * is then around all of it, so each part is announced by itself, under its outermost function. */
#include "adapters/luajit/traces.h"

#include "adapters/luajit/layout.h"
#include "adapters/luajit/names.h"

#include <jitbeacon/jitbeacon.h>
#include <stdio.h>

struct part {
    lua_State *L;
    struct vm *vm;
    int32_t outermost;
    /* For each frame of the recording. */
    struct function_name *names;
    uint32_t *inline_numbers;
    struct jb_inline *inlines;
    uint32_t inline_count;
    struct jb_line *lines; /* With room for each stretch. */
};

static void load(struct vm *vm, const char *name, const void *start, size_t size,
                 const struct jb_code_opts *opts)
{
    if (!LIST_MAKE_ROOM(vm->code_ids))
        return;
    int64_t id = jb_code_load(name, start, size, opts);
    if (id > 0)
        vm->code_ids.items[vm->code_ids.count++] = id;
}

static void read_machine_code(lua_State *L, int trace, uint32_t exit_count,
                              struct machine_code *code)
{
    lua_pushvalue(L, VM_TRACEMC);
    lua_pushinteger(L, trace);
    lua_call(L, 1, 3);
    *code = (struct machine_code){
        .start = (const uint8_t *)(intptr_t)lua_tonumber(L, -2),
        .size = (uint32_t)lua_objlen(L, -3),
        .loop_offset = (uint32_t)lua_tointeger(L, -1),
    };
    lua_pop(L, 3);
    for (uint32_t group = 0; group < MAX_STUB_GROUPS && group * STUBS_PER_GROUP < exit_count;
         group++) {
        lua_pushvalue(L, VM_TRACEEXITSTUB);
        lua_pushinteger(L, group * STUBS_PER_GROUP);
        lua_call(L, 1, 1);
        code->stub_groups[code->stub_group_count++] = (uintptr_t)(intptr_t)lua_tonumber(L, -1);
        lua_pop(L, 1);
    }
}

static void announce_new_stubs(struct vm *vm, const struct machine_code *code)
{
    const struct jb_code_opts opts = {.size = sizeof opts, .tier = "stub"};
    for (; vm->announced_stub_groups < code->stub_group_count; vm->announced_stub_groups++)
        load(vm, "trace exit", (const void *)code->stub_groups[vm->announced_stub_groups],
             STUB_GROUP_BYTES, &opts);
}

static int32_t outermost_frame(const struct recording *recording, int32_t frame)
{
    while (recording->frames.items[frame].call.frame != NO_FRAME)
        frame = recording->frames.items[frame].call.frame;
    return frame;
}

static const struct function_name *name_of(struct part *part, int32_t frame)
{
    if (!part->names[frame].name[0])
        name_frame(part->L, part->vm, frame, &part->names[frame]);
    return &part->names[frame];
}

static uint32_t inline_number(struct part *part, int32_t frame)
{
    if (frame == part->outermost || part->inline_numbers[frame])
        return part->inline_numbers[frame];
    struct place call = part->vm->recording.frames.items[frame].call;
    uint32_t caller = inline_number(part, call.frame);
    const struct function_name *callee = name_of(part, frame);
    part->inlines[part->inline_count++] = (struct jb_inline){
        callee->name, callee->file, callee->line, caller, line_of_place(part->L, call)};
    return part->inline_numbers[frame] = part->inline_count;
}

static void describe_trace(const struct recording *recording, char *text, size_t size)
{
    if (recording->parent > 0 && recording->parent_exit >= 0)
        snprintf(text, size, "trace %d, from exit %d of trace %d", recording->trace,
                 recording->parent_exit, recording->parent);
    else
        snprintf(text, size, "trace %d", recording->trace);
}

static void announce_part(struct part *part, const uint8_t *code, const struct stretch *stretches,
                          uint32_t count, uint32_t end)
{
    const struct recording *recording = &part->vm->recording;
    uint32_t start = stretches[0].offset, line_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct place place = stretches[i].place;
        if (i > 0 && place.frame == stretches[i - 1].place.frame &&
            place.pc == stretches[i - 1].place.pc)
            continue;
        struct jb_line line = {stretches[i].offset - start, line_of_place(part->L, place), NULL,
                               inline_number(part, place.frame)};
        if (i == 0 || line.line != part->lines[line_count - 1].line ||
            line.inlined != part->lines[line_count - 1].inlined)
            part->lines[line_count++] = line;
    }
    char description[64];
    describe_trace(recording, description, sizeof description);
    const struct function_name *function = name_of(part, part->outermost);
    const struct jb_code_opts opts = {
        .size = sizeof opts,
        .tier = "optimized",
        .file = function->file,
        .line = function->line,
        .lines = part->lines,
        .line_count = line_count,
        .inlines = part->inlines,
        .inline_count = part->inline_count,
        .notes = &(struct jb_note){0, description},
        .note_count = 1,
    };
    load(part->vm, function->name, code + start, end - start, &opts);
    for (uint32_t frame = 0; frame < recording->frames.count; frame++)
        part->inline_numbers[frame] = 0;
    part->inline_count = 0;
}

static void announce_parts(lua_State *L, struct vm *vm, const struct machine_code *code,
                           const struct layout *layout)
{
    const struct recording *recording = &vm->recording;
    const struct stretch *stretches = layout->stretches.items;
    uint32_t frame_count = recording->frames.count, count = layout->stretches.count;
    struct part part = {
        .L = L,
        .vm = vm,
        .names = calloc(frame_count, sizeof *part.names),
        .inline_numbers = calloc(frame_count, sizeof *part.inline_numbers),
        .inlines = calloc(frame_count, sizeof *part.inlines),
        .lines = calloc(count, sizeof *part.lines),
    };
    bool has_memory = part.names && part.inline_numbers && part.inlines && part.lines;
    for (uint32_t first = 0, end = 0; has_memory && first < count; first = end) {
        part.outermost = outermost_frame(recording, stretches[first].place.frame);
        while (end < count &&
               outermost_frame(recording, stretches[end].place.frame) == part.outermost)
            end++;
        announce_part(&part, code->start, stretches + first, end - first,
                      end < count ? stretches[end].offset : code->size);
    }
    for (uint32_t frame = 0; part.names && frame < frame_count; frame++)
        free(part.names[frame].file);
    free(part.names);
    free(part.inline_numbers);
    free(part.inlines);
    free(part.lines);
}

void traces_announce(lua_State *L, struct vm *vm)
{
    struct ir ir = {0};
    struct layout layout = {0};
    struct machine_code code;
    if (ir_read(L, &vm->recording, &ir)) {
        read_machine_code(L, vm->recording.trace, ir.exits.count, &code);
        if (layout_find(&vm->recording, &ir, &code, &layout)) {
            announce_new_stubs(vm, &code);
            announce_parts(L, vm, &code, &layout);
        }
    }
    ir_release(&ir);
    free(layout.stretches.items);
}

void traces_unload_all(struct vm *vm)
{
    jb_batch_begin();
    for (uint32_t i = 0; i < vm->code_ids.count; i++)
        jb_code_unload(vm->code_ids.items[i]);
    jb_batch_end();
    vm->code_ids.count = 0;
    vm->announced_stub_groups = 0;
}
