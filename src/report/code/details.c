#include "report/code/details.h"

#include "base/sort.h"
#include "model/code_bytes.h"

/* Starts the array with its first row. */
static json_t *add_row(json_t *object, const char *key)
{
    json_t *rows = json_object_get(object, key), *row = must_allocate(json_object());
    if (!rows)
        json_put(object, key, rows = json_array());
    json_array_append_new(rows, row);
    return row;
}

static void put_lines(json_t *object, const struct code *code)
{
    const uint32_t *inlined = code->details->line_inlines;
    for (uint32_t i = 0; i < code->line_count; i++) {
        json_t *row = add_row(object, "lines");
        json_put(row, "offset", json_count(code->lines[i].offset));
        json_put(row, "file", json_text(code->lines[i].file));
        json_put(row, "line", json_count_if(code->lines[i].line, code->lines[i].line));
        json_put(row, "inlined", json_count(inlined ? inlined[i] : 0));
    }
}

static void put_inlines_and_notes(json_t *object, const struct code_details *details)
{
    for (size_t i = 0; i < details->inline_count; i++) {
        const struct inlined_call *call = &details->inlines[i];
        json_t *row = add_row(object, "inlines");
        json_put(row, "name", json_text(call->name));
        json_put(row, "file", json_text(call->file));
        json_put(row, "line", json_count_if(call->line, call->line));
        json_put(row, "caller", json_count(call->caller));
        json_put(row, "call_line", json_count_if(call->call_line, call->call_line));
    }
    for (size_t i = 0; i < details->note_count; i++) {
        json_t *row = add_row(object, "notes");
        json_put(row, "offset", json_count(details->notes[i].offset));
        json_put(row, "text", json_text(details->notes[i].text));
    }
}

static json_t *json_hex(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    AUTO(free) char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] / 16];
        text[2 * i + 1] = digits[bytes[i] % 16];
    }
    return json_text(text);
}

static void put_moves(json_t *object, const struct profile *profile, uint32_t code)
{
    const struct code_move *moves = profile->moves.items;
    for (size_t i = code ? COUNT_UP_TO(moves, profile->moves.count, .code, code - 1) : 0;
         i < profile->moves.count && moves[i].code == code; i++) {
        json_t *row = add_row(object, "moves");
        json_put(row, "time_ns", json_count(elapsed_ns(profile, moves[i].time_ns)));
        json_put(row, "address", json_address(moves[i].address));
    }
}

static void put_patches(json_t *object, const struct profile *profile, uint32_t code)
{
    struct code_patches patches = code_bytes_changes(profile, code);
    VEC_FOR (patch, patches) {
        json_t *row = add_row(object, "patches");
        json_put(row, "time_ns", json_count(elapsed_ns(profile, patch->time_ns)));
        json_put(row, "is_seen", json_boolean(patch->is_seen));
        json_put(row, "earliest_ns", json_count(elapsed_ns(profile, patch->earliest_ns)));
        json_put(row, "offset", json_count(patch->offset));
        json_put(row, "size", json_count(patch->size));
        json_put(row, "bytes", patch->bytes ? json_hex(patch->bytes, patch->size) : json_null());
    }
}

void put_code_details(json_t *object, const struct profile *profile, uint32_t index)
{
    const struct code *code = &profile->codes.items[index];
    if (code->details) {
        put_lines(object, code);
        put_inlines_and_notes(object, code->details);
    }
    put_moves(object, profile, index);
    put_patches(object, profile, index);
}
