/* A trace may return from the function that it starts in, or leave it by a tail call. No function
 * is then around all of it, so each part is announced by itself, under its outermost function. */
#include "adapters/luajit/traces.h"

#include "adapters/luajit/internals.h"
#include "adapters/luajit/listing.h"
#include "adapters/luajit/loaded.h"
#include "adapters/luajit/names.h"
#include "adapters/luajit/recording.h"
#include "lib/clock.h"

#include <jitbeacon/jitbeacon.h>
#include <stdio.h>

struct part {
    lua_State *L;
    struct vm *vm;
    unsigned wanted;
    const struct ir *ir;
    struct jbi_buffer listing;
    struct loaded_trace loaded;
    int32_t outermost;
    /* For each frame of the recording. */
    struct function_name *names;
    uint32_t *inline_numbers;
    struct jb_inline *inlines;
    uint32_t inline_count;
    struct jb_line *lines; /* With room for each stretch. */
    struct jb_note *notes; /* With room for each instruction. */
    uint32_t first_unnoted;
};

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
    while (vm->stub_ids.count < code->stub_group_count && LIST_MAKE_ROOM(vm->stub_ids)) {
        const void *start = (const void *)code->stub_groups[vm->stub_ids.count];
        vm->stub_ids.items[vm->stub_ids.count++] =
            jb_code_load("trace exit", start, STUB_GROUP_BYTES, &opts);
    }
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
        callee->name, callee->file, callee->line, caller, line_of_place(part->L, part->vm, call)};
    return part->inline_numbers[frame] = part->inline_count;
}

static void describe_trace(const struct recording *recording, char *text, size_t size)
{
    if (is_side_trace(recording))
        snprintf(text, size, "trace %d, from exit %d of trace %d", recording->trace,
                 recording->parent_exit, recording->parent);
    else if (recording->parent > 0)
        snprintf(text, size, "trace %d, stitched to trace %d", recording->trace, recording->parent);
    else
        snprintf(text, size, "trace %d", recording->trace);
}

/* Returns how many there are. */
static size_t gather_notes(struct part *part, const char *description, uint32_t start, uint32_t end)
{
    size_t count = 0;
    part->notes[count++] = (struct jb_note){0, description};
    for (; !part->listing.failed && part->first_unnoted < part->ir->code.count;
         part->first_unnoted++) {
        const struct instruction *instruction = &part->ir->code.items[part->first_unnoted];
        if (instruction->offset >= end)
            break;
        if (instruction->text)
            part->notes[count++] =
                (struct jb_note){instruction->offset > start ? instruction->offset - start : 0,
                                 (const char *)part->listing.data + instruction->text};
    }
    return count;
}

static void announce_part(struct part *part, const struct stretch *stretches, uint32_t count,
                          uint32_t end)
{
    const struct recording *recording = &part->vm->recording;
    uint32_t start = stretches[0].offset, line_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct place place = stretches[i].place;
        if (i > 0 && place.frame == stretches[i - 1].place.frame &&
            place.pc == stretches[i - 1].place.pc)
            continue;
        struct jb_line line = {stretches[i].offset - start, line_of_place(part->L, part->vm, place),
                               NULL, inline_number(part, place.frame)};
        if (i == 0 || line.line != part->lines[line_count - 1].line ||
            line.inlined != part->lines[line_count - 1].inlined)
            part->lines[line_count++] = line;
    }
    const uint8_t *code = part->loaded.start + start;
    char description[64];
    describe_trace(recording, description, sizeof description);
    const struct function_name *function = name_of(part, part->outermost);
    const struct jb_code_opts opts = {
        .size = sizeof opts,
        .tier = TRACE_TIER,
        .bytes = part->wanted & JB_WANT_BYTES ? code : NULL,
        .file = function->file,
        .line = function->line,
        .lines = part->lines,
        .line_count = line_count,
        .inlines = part->inlines,
        .inline_count = part->inline_count,
        .notes = part->notes,
        .note_count = gather_notes(part, description, start, end),
    };
    int64_t id = jb_code_load(function->name, code, end - start, &opts);
    if (id > 0)
        part->loaded.parts[part->loaded.part_count++] = (struct loaded_part){id, start};
    for (uint32_t frame = 0; frame < recording->frames.count; frame++)
        part->inline_numbers[frame] = 0;
    part->inline_count = 0;
}

static void announce_parts(struct part *part, const struct layout *layout)
{
    const struct recording *recording = &part->vm->recording;
    const struct stretch *stretches = layout->stretches.items;
    uint32_t count = layout->stretches.count;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        part->outermost = recording_outermost_frame(recording, stretches[first].place.frame);
        while (end < count &&
               recording_outermost_frame(recording, stretches[end].place.frame) == part->outermost)
            end++;
        announce_part(part, stretches + first, end - first,
                      end < count ? stretches[end].offset : part->loaded.size);
    }
}

static enum jb_unit unit_of(lua_State *L, const struct recording *recording)
{
    if (is_side_trace(recording))
        return JB_UNIT_BRIDGE;
    lua_pushvalue(L, VM_TRACEINFO);
    lua_pushinteger(L, recording->trace);
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "link");
    bool is_loop = lua_tointeger(L, -1) == recording->trace;
    lua_pop(L, 2);
    return is_loop ? JB_UNIT_LOOP : JB_UNIT_ENTRY;
}

static void report_compile(const struct part *part, uint64_t duration_ns)
{
    const struct loaded_trace *loaded = &part->loaded;
    const struct recording *recording = &part->vm->recording;
    jb_jit_report(&(struct jb_jit_event){
        .size = sizeof(struct jb_jit_event),
        .kind = JB_JIT_COMPILED,
        .code = loaded->parts[0].id,
        .unit = unit_of(part->L, recording),
        .number = (uint64_t)recording->trace,
        .duration_ns = duration_ns,
        .guard_count = part->ir->guard_count,
        .operation_count = part->ir->operation_count,
    });
    for (uint32_t i = 1; i < loaded->part_count; i++)
        jb_jit_report(&(struct jb_jit_event){
            .size = sizeof(struct jb_jit_event),
            .kind = JB_JIT_COMPILED,
            .code = loaded->parts[i].id,
            .unit = JB_UNIT_PART,
            .parent = loaded->parts[0].id,
            .number = (uint64_t)recording->trace,
        });
}

static bool is_inlined(const struct frame *frame)
{
    return frame->has_run && frame->call.frame != NO_FRAME;
}

/* Each function once, also one that has no guard and so no code that is known to be its own. */
static void report_inlining(struct part *part)
{
    const struct frame *frames = part->vm->recording.frames.items;
    for (int32_t frame = 0; frame < (int32_t)part->vm->recording.frames.count; frame++) {
        bool is_new = is_inlined(&frames[frame]);
        for (int32_t earlier = frame; is_new && earlier-- > 0;)
            is_new =
                frames[earlier].function != frames[frame].function || !is_inlined(&frames[earlier]);
        if (!is_new)
            continue;
        const struct function_name *callee = name_of(part, frame);
        jb_jit_report(&(struct jb_jit_event){
            .size = sizeof(struct jb_jit_event),
            .kind = JB_JIT_INLINED,
            .code = part->loaded.parts[0].id,
            .name = callee->name,
            .file = callee->file,
            .line = callee->line,
        });
    }
}

static void announce(lua_State *L, struct vm *vm, struct ir *ir, const struct machine_code *code,
                     const struct layout *layout, uint64_t duration_ns)
{
    uint32_t frame_count = vm->recording.frames.count, count = layout->stretches.count;
    struct part part = {
        .L = L,
        .vm = vm,
        .wanted = jb_wanted(),
        .ir = ir,
        .loaded = {code->start, code->size, .parts = calloc(count, sizeof *part.loaded.parts)},
        .names = calloc(frame_count, sizeof *part.names),
        .inline_numbers = calloc(frame_count, sizeof *part.inline_numbers),
        .inlines = calloc(frame_count, sizeof *part.inlines),
        .lines = calloc(count, sizeof *part.lines),
        .notes = calloc(ir->code.count + 1, sizeof *part.notes),
    };
    if (part.loaded.parts && part.names && part.inline_numbers && part.inlines && part.lines &&
        part.notes) {
        if (part.wanted & JB_WANT_NOTES)
            listing_write(vm, ir, &part.listing);
        announce_parts(&part, layout);
        if (part.loaded.part_count && part.wanted & JB_WANT_EVENTS) {
            report_compile(&part, duration_ns);
            report_inlining(&part);
        }
    }
    if (part.loaded.part_count)
        loaded_add(vm, part.loaded, ir, layout);
    else
        free(part.loaded.parts);
    for (uint32_t frame = 0; part.names && frame < frame_count; frame++)
        free(part.names[frame].file);
    free(part.names);
    free(part.inline_numbers);
    free(part.inlines);
    free(part.lines);
    free(part.notes);
    jbi_buffer_free(&part.listing);
}

void traces_announce(lua_State *L, struct vm *vm)
{
    uint64_t duration_ns = jbi_now_ns() - vm->recording.start_ns;
    struct ir ir = {0};
    struct layout layout = {0};
    struct machine_code code;
    if (ir_read(L, vm, &ir)) {
        read_machine_code(L, vm->recording.trace, ir.exits.count, &code);
        if (!vm->current) {
            lua_rawgeti(L, VM_FUNCTIONS, 1);
            vm->current = internals_find(L, &ir, code.start, code.size, lua_gettop(L));
            lua_pop(L, 1);
        }
        if (layout_find(&vm->recording, &ir, &code, &layout)) {
            announce_new_stubs(vm, &code);
            announce(L, vm, &ir, &code, &layout, duration_ns);
        }
    }
    ir_release(&ir);
    layout_release(&layout);
}
