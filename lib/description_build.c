#include "lib/description.h"
#include "lib/eh_frame.h"

#include <errno.h>
#include <stdlib.h>

enum { RECENT_STRINGS = 16, KNOWN_FLAGS = JB_CODE_FRAMELESS };

struct builder {
    struct jbi_buffer *buffer;
    const struct jb_code_opts *opts;
    struct jbi_details details;
    /* Rows mostly repeat a few pointers, which then share one copy. */
    struct {
        const char *text;
        uint32_t offset;
    } recent[RECENT_STRINGS];
};

static bool is_full(const struct jbi_buffer *buffer)
{
    return buffer->failed || buffer->size > JBI_MAX_DESCRIPTION_BYTES;
}

static uint32_t append_string(struct jbi_buffer *buffer, const char *text)
{
    size_t offset = buffer->size, length = strnlen(text, JBI_MAX_DESCRIPTION_BYTES);
    size_t padded = (length / 4 + 1) * 4;
    char *room = is_full(buffer) ? NULL : jbi_buffer_extend(buffer, padded);
    if (room) {
        memset(room + padded - 4, 0, 4);
        memcpy(room, text, length);
    }
    return (uint32_t)offset;
}

static uint32_t put_string(struct builder *builder, const char *text, uint32_t if_null)
{
    if (!text)
        return if_null;
    size_t place = (uintptr_t)text * 0x9e3779b97f4a7c15 >> 60;
    if (builder->recent[place].text != text) {
        builder->recent[place].text = text;
        builder->recent[place].offset = append_string(builder->buffer, text);
    }
    return builder->recent[place].offset;
}

static struct jbi_rows reserve_rows(struct jbi_buffer *buffer, size_t count, size_t row_size)
{
    struct jbi_rows rows = {(uint32_t)buffer->size, (uint32_t)count};
    return jbi_buffer_extend(buffer, count * row_size) ? rows : (struct jbi_rows){0};
}

/* Putting a string can move the buffer, so a row's place is worked out afterwards. */
static void *row_at(const struct builder *builder, struct jbi_rows rows, size_t index, size_t size)
{
    return builder->buffer->data + rows.offset + index * size;
}

static uint32_t file_of(const struct builder *builder, uint32_t function)
{
    if (!function)
        return builder->details.file;
    const struct jbi_inline *call =
        row_at(builder, builder->details.inlines, function - 1, sizeof *call);
    return call->file;
}

static int put_inlines(struct builder *builder)
{
    struct jbi_rows rows = builder->details.inlines;
    for (uint32_t i = 0; i < rows.count; i++) {
        const struct jb_inline *given = &builder->opts->inlines[i];
        if (!given->name || given->caller > i)
            return -EINVAL;
        struct jbi_inline call = {put_string(builder, given->name, 0), 0, given->line,
                                  given->caller, given->call_line};
        call.file = put_string(builder, given->file, file_of(builder, given->caller));
        memcpy(row_at(builder, rows, i, sizeof call), &call, sizeof call);
    }
    return 0;
}

/* Both kinds of row start with their offset and, while they are being sorted, their place. */
static int by_offset_and_place(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return a[0] != b[0] ? (a[0] > b[0]) - (a[0] < b[0]) : (a[1] > b[1]) - (a[1] < b[1]);
}

/* Gives each row the offset and the index of the entry that belongs there. */
static int order_rows(struct builder *builder, struct jbi_rows rows, size_t row_size,
                      const void *entries, size_t entry_size, uint32_t code_size)
{
    bool is_sorted = true;
    for (uint32_t i = 0, last = 0; i < rows.count; i++) {
        uint32_t *row = row_at(builder, rows, i, row_size);
        memcpy(&row[0], (const char *)entries + i * entry_size, sizeof row[0]);
        row[1] = i;
        if (row[0] > code_size)
            return -EINVAL;
        is_sorted = is_sorted && last <= row[0];
        last = row[0];
    }
    if (!is_sorted)
        qsort(row_at(builder, rows, 0, row_size), rows.count, row_size, by_offset_and_place);
    return 0;
}

static uint32_t ordered_index(const struct builder *builder, struct jbi_rows rows, size_t index,
                              size_t row_size)
{
    return ((const uint32_t *)row_at(builder, rows, index, row_size))[1];
}

static int put_lines(struct builder *builder, uint32_t code_size)
{
    const struct jb_line *lines = builder->opts->lines;
    struct jbi_rows rows = builder->details.lines;
    struct jbi_line line;
    int rc = order_rows(builder, rows, sizeof line, lines, sizeof *lines, code_size);
    for (uint32_t i = 0; rc == 0 && i < rows.count; i++) {
        const struct jb_line *given = &lines[ordered_index(builder, rows, i, sizeof line)];
        if (given->inlined > builder->details.inlines.count)
            return -EINVAL;
        line = (struct jbi_line){given->offset, given->line,
                                 put_string(builder, given->file, file_of(builder, given->inlined)),
                                 given->inlined};
        memcpy(row_at(builder, rows, i, sizeof line), &line, sizeof line);
    }
    return rc;
}

static int put_notes(struct builder *builder, uint32_t code_size)
{
    const struct jb_note *notes = builder->opts->notes;
    struct jbi_rows rows = builder->details.notes;
    struct jbi_note note;
    int rc = order_rows(builder, rows, sizeof note, notes, sizeof *notes, code_size);
    for (uint32_t i = 0; rc == 0 && i < rows.count; i++) {
        const struct jb_note *given = &notes[ordered_index(builder, rows, i, sizeof note)];
        note = (struct jbi_note){given->offset, put_string(builder, given->text, 0)};
        memcpy(row_at(builder, rows, i, sizeof note), &note, sizeof note);
    }
    return rc;
}

static int check_counts(const struct jb_code_opts *opts)
{
    enum { MAX_ROWS = JBI_MAX_DESCRIPTION_BYTES / sizeof(struct jbi_note) };
    if ((opts->line_count && !opts->lines) || (opts->inline_count && !opts->inlines) ||
        (opts->note_count && !opts->notes) || (opts->unwind_step_count && !opts->unwind_steps) ||
        (opts->eh_frame_size && !opts->eh_frame))
        return -EINVAL;
    bool is_too_big = opts->line_count > MAX_ROWS || opts->inline_count > MAX_ROWS ||
                      opts->note_count > MAX_ROWS || opts->unwind_step_count > MAX_ROWS;
    return is_too_big || opts->flags & ~(uint32_t)KNOWN_FLAGS ? -E2BIG : 0;
}

static bool has_details(const struct jb_code_opts *opts)
{
    return opts && (opts->tier || opts->file || opts->line || opts->flags || opts->line_count ||
                    opts->inline_count || opts->note_count || opts->unwind_step_count ||
                    opts->eh_frame_size);
}

static int put_details(struct jbi_buffer *buffer, uint64_t start, uint32_t size,
                       const struct jb_code_opts *opts)
{
    int rc = check_counts(opts);
    if (rc < 0)
        return rc;
    struct builder builder = {.buffer = buffer, .opts = opts};
    struct jbi_details *details = &builder.details;
    struct jbi_rows place = reserve_rows(buffer, 1, sizeof *details);
    details->tier = put_string(&builder, opts->tier, 0);
    details->file = put_string(&builder, opts->file, 0);
    details->line = opts->line;
    details->inlines = reserve_rows(buffer, opts->inline_count, sizeof(struct jbi_inline));
    details->lines = reserve_rows(buffer, opts->line_count, sizeof(struct jbi_line));
    details->notes = reserve_rows(buffer, opts->note_count, sizeof(struct jbi_note));
    if (is_full(buffer) || (rc = put_inlines(&builder)) < 0 ||
        (rc = put_lines(&builder, size)) < 0 || (rc = put_notes(&builder, size)) < 0)
        return rc;
    size_t rules_at = buffer->size;
    if ((rc = jbi_eh_frame_describe(buffer, start, size, opts)) < 0)
        return rc;
    details->eh_frame = (struct jbi_rows){(uint32_t)rules_at, (uint32_t)(buffer->size - rules_at)};
    memcpy(buffer->data + place.offset, details, sizeof *details);
    memcpy(buffer->data + JBI_AT_DETAILS, &place.offset, sizeof place.offset);
    return 0;
}

int jbi_description_build(struct jbi_buffer *buffer, const char *name, uint64_t start,
                          uint32_t size, const struct jb_code_opts *opts)
{
    jbi_buffer_put(buffer, (const uint8_t[JBI_AT_NAME]){0}, JBI_AT_NAME);
    append_string(buffer, name);
    int rc = has_details(opts) ? put_details(buffer, start, size, opts) : 0;
    if (rc < 0 || is_full(buffer))
        return rc < 0 ? rc : buffer->failed ? -ENOMEM : -E2BIG;
    uint32_t total = (uint32_t)buffer->size;
    memcpy(buffer->data + JBI_AT_SIZE, &total, sizeof total);
    return 0;
}
