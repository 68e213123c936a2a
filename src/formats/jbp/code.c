#include "formats/jbp/code.h"

enum {
    COLUMN_ACTIONS,
    COLUMN_TIMES,
    COLUMN_ADDRESSES,
    COLUMN_SIZES,
    COLUMN_NAMES,
    COLUMN_LINE_OFFSETS,
    COLUMN_LINES,
    COLUMN_FILES,
    COLUMN_DETAIL_NUMBERS,
    COLUMN_DETAIL_STRINGS,
    COLUMN_BYTES,
};

enum action {
    ACTION_LOAD,
    ACTION_UNDATED_LOAD,
    ACTION_MOVE,
    ACTION_UNLOAD,
    ACTION_LOST,
    ACTION_DETAILED_LOAD,
    ACTION_PATCH,
};

struct heading {
    uint64_t action;
    uint32_t process;
    uint64_t address, size;
};

static void put_heading(struct column *columns, struct code_context *context, uint64_t time_ns,
                        struct heading heading)
{
    put_number(&columns[COLUMN_ACTIONS], (uint64_t)heading.process << 3 | heading.action);
    put_difference(&columns[COLUMN_TIMES], time_ns, context->time_ns);
    put_difference(&columns[COLUMN_ADDRESSES], heading.address, context->end_address);
    put_number(&columns[COLUMN_SIZES], heading.size);
    *context = (struct code_context){time_ns, heading.address + heading.size};
}

static struct heading take_heading(struct cursor *columns, struct code_context *context)
{
    uint64_t action = cursor_uleb(&columns[COLUMN_ACTIONS]);
    struct heading heading = {.action = action & 7, .process = (uint32_t)(action >> 3)};
    context->time_ns = take_difference(&columns[COLUMN_TIMES], context->time_ns);
    heading.address = take_difference(&columns[COLUMN_ADDRESSES], context->end_address);
    heading.size = cursor_uleb(&columns[COLUMN_SIZES]);
    context->end_address = heading.address + heading.size;
    return heading;
}

static void put_lines(struct column *columns, const struct code_load_event *load)
{
    put_number(&columns[COLUMN_LINE_OFFSETS], load->line_count);
    struct source_line last = {.file = ""};
    for (size_t i = 0; i < load->line_count; i++) {
        struct source_line line = load->lines[i];
        bool is_new_file = !i || (line.file != last.file && strcmp(line.file, last.file) != 0);
        put_number(&columns[COLUMN_LINE_OFFSETS],
                   (uint64_t)(line.offset - last.offset) << 1 | is_new_file);
        put_difference(&columns[COLUMN_LINES], line.line, last.line);
        if (is_new_file)
            put_bytes(&columns[COLUMN_FILES], line.file, strlen(line.file) + 1);
        last = line;
    }
}

struct line_table {
    VEC(struct source_line) lines;
};

static void take_lines(struct cursor *columns, struct line_table *table)
{
    table->lines.count = 0;
    struct source_line line = {.file = ""};
    struct cursor *offsets = &columns[COLUMN_LINE_OFFSETS];
    for (uint64_t left = cursor_uleb(offsets); left && !offsets->failed; left--) {
        uint64_t step = cursor_uleb(offsets);
        line.offset += (uint32_t)(step >> 1);
        line.line = (uint32_t)take_difference(&columns[COLUMN_LINES], line.line);
        if (step & 1)
            line.file = cursor_string(&columns[COLUMN_FILES]);
        VEC_PUSH(table->lines, line);
    }
}

static void put_details(struct column *columns, const struct code_load_event *load)
{
    struct column *numbers = &columns[COLUMN_DETAIL_NUMBERS];
    struct column *strings = &columns[COLUMN_DETAIL_STRINGS];
    const struct code_details *details = load->details;
    put_string(strings, details->tier);
    put_string(strings, details->file);
    put_number(numbers, details->line);
    put_number(numbers, details->inline_count);
    for (size_t i = 0; i < details->inline_count; i++) {
        const struct inlined_call *call = &details->inlines[i];
        put_string(strings, call->name);
        put_string(strings, call->file);
        put_number(numbers, call->line);
        put_number(numbers, call->caller);
        put_number(numbers, call->call_line);
    }
    for (size_t i = 0; details->inline_count && i < load->line_count; i++)
        put_number(numbers, details->line_inlines[i]);
    put_number(numbers, details->note_count);
    for (size_t i = 0; i < details->note_count; i++) {
        put_number(numbers, details->notes[i].offset);
        put_string(strings, details->notes[i].text);
    }
    put_number(numbers, load->unwind_table.size);
    if (load->unwind_table.size)
        put_difference(numbers, load->unwind_table.address, load->address);
    put_bytes(&columns[COLUMN_BYTES], load->unwind_table.eh_frame, load->unwind_table.size);
}

struct detail_tables {
    struct code_details details;
    VEC(struct inlined_call) inlines;
    VEC(uint32_t) line_inlines;
    VEC(struct code_note) notes;
};

static void free_detail_tables(struct detail_tables *tables)
{
    VEC_FREE(tables->inlines);
    VEC_FREE(tables->line_inlines);
    VEC_FREE(tables->notes);
}

static void take_inlines(struct cursor *columns, size_t line_count, struct detail_tables *tables)
{
    struct cursor *numbers = &columns[COLUMN_DETAIL_NUMBERS];
    struct cursor *strings = &columns[COLUMN_DETAIL_STRINGS];
    tables->inlines.count = tables->line_inlines.count = 0;
    for (uint64_t left = cursor_uleb(numbers); left && !numbers->failed; left--) {
        struct inlined_call call = {.name = cursor_string(strings)};
        call.file = cursor_string(strings);
        call.line = (uint32_t)cursor_uleb(numbers);
        call.caller = (uint32_t)cursor_uleb(numbers);
        call.call_line = (uint32_t)cursor_uleb(numbers);
        numbers->failed |= call.caller > tables->inlines.count;
        VEC_PUSH(tables->inlines, call);
    }
    for (size_t i = 0; tables->inlines.count && i < line_count; i++) {
        uint64_t number = cursor_uleb(numbers);
        numbers->failed |= number > tables->inlines.count;
        VEC_PUSH(tables->line_inlines, (uint32_t)number);
    }
}

static void take_details(struct cursor *columns, struct detail_tables *tables,
                         struct code_load_event *load)
{
    struct cursor *numbers = &columns[COLUMN_DETAIL_NUMBERS];
    struct cursor *strings = &columns[COLUMN_DETAIL_STRINGS];
    struct code_details *details = &tables->details;
    details->tier = cursor_string(strings);
    details->file = cursor_string(strings);
    details->line = (uint32_t)cursor_uleb(numbers);
    take_inlines(columns, load->line_count, tables);
    details->inlines = tables->inlines.items;
    details->inline_count = tables->inlines.count;
    details->line_inlines = tables->inlines.count ? tables->line_inlines.items : NULL;
    tables->notes.count = 0;
    for (uint64_t left = cursor_uleb(numbers); left && !numbers->failed; left--)
        VEC_PUSH(tables->notes,
                 (struct code_note){(uint32_t)cursor_uleb(numbers), cursor_string(strings)});
    details->notes = tables->notes.items;
    details->note_count = tables->notes.count;
    load->details = details;

    struct code_unwind_table *table = &load->unwind_table;
    table->size = cursor_uleb(numbers);
    if (table->size) {
        table->address = take_difference(numbers, load->address);
        table->eh_frame = cursor_take(&columns[COLUMN_BYTES], table->size);
    }
}

static enum action action_of_load(const struct code_load_event *load)
{
    return load->details      ? ACTION_DETAILED_LOAD
           : load->is_undated ? ACTION_UNDATED_LOAD
                              : ACTION_LOAD;
}

void code_put(struct draft *draft, struct code_context *context, const struct event *event)
{
    struct column *columns = draft->columns;
    if (event->kind == EVENT_CODE_LOAD) {
        const struct code_load_event *load = &event->load;
        put_heading(
            columns, context, event->time_ns,
            (struct heading){action_of_load(load), load->process, load->address, load->size});
        if (load->is_undated)
            put_number(&columns[COLUMN_TIMES], event->time_ns - load->earliest_ns);
        put_string(&columns[COLUMN_NAMES], load->name);
        put_lines(columns, load);
        if (load->details)
            put_details(columns, load);
    } else if (event->kind == EVENT_CODE_PATCH) {
        const struct code_bytes_event *patch = &event->patch;
        put_heading(columns, context, event->time_ns,
                    (struct heading){ACTION_PATCH, patch->process, patch->address, patch->size});
        put_number(&columns[COLUMN_DETAIL_NUMBERS], patch->bytes != NULL);
        put_bytes(&columns[COLUMN_BYTES], patch->bytes, patch->bytes ? patch->size : 0);
    } else if (event->kind == EVENT_CODE_MOVE) {
        const struct code_move_event *move = &event->move;
        put_heading(columns, context, event->time_ns,
                    (struct heading){ACTION_MOVE, move->process, move->to, move->size});
        put_difference(&columns[COLUMN_ADDRESSES], move->from, move->to);
    } else if (event->kind == EVENT_CODE_UNLOAD) {
        const struct code_unload_event *unload = &event->unload;
        put_heading(
            columns, context, event->time_ns,
            (struct heading){ACTION_UNLOAD, unload->process, unload->address, unload->size});
    } else {
        put_heading(columns, context, event->time_ns,
                    (struct heading){.action = ACTION_LOST, .process = event->lost_process});
    }
}

void code_put_native(struct draft *draft, struct code_context *context,
                     const struct native_code_event *native)
{
    struct column *columns = draft->columns;
    const struct code_load_event *body = &native->body;
    struct event load = {.kind = EVENT_CODE_LOAD, .load = *body};
    load.load.process = native->module;
    code_put(draft, context, &load);
    for (size_t i = 0; i < body->details->inline_count; i++)
        put_string(&columns[COLUMN_FILES], body->details->inlines[i].call_file);
    put_number(&columns[COLUMN_DETAIL_NUMBERS], body->bytes != NULL);
    put_bytes(&columns[COLUMN_BYTES], body->bytes, body->bytes ? body->size : 0);
}

/* Takes what follows a load in a block of native code, and makes the event that it stands for. */
static bool take_native(struct cursor *columns, struct detail_tables *tables, struct event *event)
{
    if (event->kind != EVENT_CODE_LOAD || !event->load.details)
        return false;
    struct code_load_event body = event->load;
    VEC_FOR (call, tables->inlines)
        call->call_file = cursor_string(&columns[COLUMN_FILES]);
    if (cursor_uleb(&columns[COLUMN_DETAIL_NUMBERS]))
        body.bytes = cursor_take(&columns[COLUMN_BYTES], body.size);
    *event = (struct event){.kind = EVENT_NATIVE_CODE, .native = {body.process, body}};
    return true;
}

static bool take_event(struct cursor *columns, struct code_context *context,
                       struct line_table *table, struct detail_tables *tables, struct event *event)
{
    struct heading heading = take_heading(columns, context);
    event->time_ns = context->time_ns;
    switch (heading.action) {
    case ACTION_LOAD:
    case ACTION_UNDATED_LOAD:
    case ACTION_DETAILED_LOAD:
        event->kind = EVENT_CODE_LOAD;
        take_lines(columns, table);
        event->load = (struct code_load_event){
            .process = heading.process,
            .address = heading.address,
            .size = heading.size,
            .name = cursor_string(&columns[COLUMN_NAMES]),
            .is_undated = heading.action == ACTION_UNDATED_LOAD,
            .lines = table->lines.items,
            .line_count = table->lines.count,
        };
        if (event->load.is_undated)
            event->load.earliest_ns = event->time_ns - cursor_uleb(&columns[COLUMN_TIMES]);
        if (heading.action == ACTION_DETAILED_LOAD)
            take_details(columns, tables, &event->load);
        return true;
    case ACTION_PATCH:
        event->kind = EVENT_CODE_PATCH;
        event->patch =
            (struct code_bytes_event){heading.process, heading.address, heading.size, NULL};
        if (cursor_uleb(&columns[COLUMN_DETAIL_NUMBERS]))
            event->patch.bytes = cursor_take(&columns[COLUMN_BYTES], heading.size);
        return true;
    case ACTION_MOVE:
        event->kind = EVENT_CODE_MOVE;
        event->move = (struct code_move_event){
            heading.process, take_difference(&columns[COLUMN_ADDRESSES], heading.address),
            heading.address, heading.size};
        return true;
    case ACTION_UNLOAD:
        event->kind = EVENT_CODE_UNLOAD;
        event->unload = (struct code_unload_event){heading.process, heading.address, heading.size};
        return true;
    case ACTION_LOST:
        event->kind = EVENT_CODE_LOST;
        event->lost_process = heading.process;
        return true;
    default:
        return false;
    }
}

bool code_read(struct block *block, struct event_sink *sink)
{
    AUTO(vec) struct line_table table = {0};
    CLEANUP(free_detail_tables) struct detail_tables tables = {0};
    struct code_context context = {0};
    while (cursor_left(&block->columns[COLUMN_ACTIONS])) {
        struct event event;
        if (!take_event(block->columns, &context, &table, &tables, &event) ||
            (block->kind == BLOCK_NATIVE_CODE && !take_native(block->columns, &tables, &event)) ||
            block_has_failed(block))
            return false;
        sink->emit(sink, &event);
    }
    return true;
}
