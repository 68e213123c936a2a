#include "lib/sinks/jitdump_records.h"

#include "lib/cursor.h"
#include "lib/eh_frame.h"
#include "lib/jitdump_format.h"
#include "lib/sinks/code_facts.h"
#include "lib/unwind/cfi_search.h"

#include <stdlib.h>

static struct jitdump_prefix prefix(enum jitdump_id id, size_t size,
                                    const struct jbi_jitdump_code *code)
{
    return (struct jitdump_prefix){id, (uint32_t)size, code->time_ns};
}

/* Fills in the fixed part of the record that runs from `at` to the end. */
static void finish(struct jbi_buffer *out, size_t at, const void *fixed, size_t size)
{
    if (!out->failed)
        memcpy(out->data + at, fixed, size);
}

static void put_string(struct jbi_buffer *out, const char *text)
{
    jbi_put_clean_name(out, text);
    jbi_buffer_put(out, "", 1);
}

void jbi_jitdump_put_lines(struct jbi_buffer *out, const struct jbi_jitdump_code *code)
{
    static struct jbi_buffer buffer;
    size_t at = out->size, count = jbi_code_spans(&buffer, code->description, code->size);
    if (!count)
        return;
    const struct jbi_span *spans = (const struct jbi_span *)buffer.data;
    jbi_buffer_extend(out, JITDUMP_DEBUG_INFO_SIZE);
    /* perf ends the table at its last entry, so there is one more than there are spans. */
    for (size_t i = 0; i <= count; i++) {
        const struct jbi_span *span = &spans[i < count ? i : count - 1];
        struct jitdump_debug_entry entry = {code->start + (i < count ? span->start : span->end),
                                            span->line, 0};
        jbi_buffer_put(out, &entry, sizeof entry);
        put_string(out, span->file);
    }
    struct jitdump_debug_info record = {prefix(JITDUMP_DEBUG_INFO, out->size - at, code),
                                        code->start, count + 1};
    finish(out, at, &record, sizeof record);
}

static int by_code(const void *left, const void *right)
{
    const struct jbi_search_row *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Appends an .eh_frame_hdr to the .eh_frame that is all of `tables`. */
static void add_search_table(struct jbi_buffer *tables)
{
    size_t size = tables->size;
    struct jbi_search_header header = {JBI_SEARCH_HEADER_START, -(int32_t)(size + sizeof(uint32_t)),
                                       0};
    jbi_buffer_extend(tables, sizeof header);
    for (size_t at = 0; !tables->failed;) {
        struct cursor entry = cursor_over(tables->data + at, size - at);
        uint32_t length = cursor_u32(&entry), cie_distance = cursor_u32(&entry);
        int32_t fde = (int32_t)at - (int32_t)size, field = fde + (int32_t)entry.pos;
        struct jbi_search_row row = {field + (int32_t)cursor_u32(&entry), fde};
        if (!length || entry.failed)
            break;
        if (cie_distance) {
            jbi_buffer_put(tables, &row, sizeof row);
            header.count++;
        }
        at += sizeof length + length;
    }
    finish(tables, size, &header, sizeof header);
    if (!tables->failed)
        qsort(tables->data + size + sizeof header, header.count, sizeof(struct jbi_search_row),
              by_code);
}

uint32_t jbi_jitdump_put_tables(struct jbi_buffer *out, const struct jbi_jitdump_code *code)
{
    static struct jbi_buffer tables;
    jbi_buffer_reset(&tables);
    struct jbi_eh_frame_placement placement = {
        .code_address = code->start,
        .is_relative = true,
        .table_address = code->start + jbi_jitdump_tables_offset(code->size)};
    jbi_eh_frame_place(&tables, code->description, &placement);
    size_t eh_frame_size = tables.size;
    if (eh_frame_size)
        add_search_table(&tables);
    size_t size = tables.size;
    if (size)
        jbi_buffer_align(&tables, 8);
    if (!size || tables.failed)
        return 0;
    struct jitdump_unwinding_info record = {
        prefix(JITDUMP_UNWINDING_INFO, sizeof record + tables.size, code), size,
        size - eh_frame_size, size};
    jbi_buffer_put(out, &record, sizeof record);
    jbi_buffer_put(out, tables.data, tables.size);
    return (uint32_t)size;
}

/* Never padded: perf takes the code from the record's end. */
void jbi_jitdump_put_load(struct jbi_buffer *out, const struct jbi_jitdump_code *code,
                          const void *bytes)
{
    size_t at = out->size;
    jbi_buffer_extend(out, JITDUMP_LOAD_SIZE);
    put_string(out, jbi_description_name(code->description));
    jbi_buffer_put(out, bytes, code->size);
    struct jitdump_load record = {prefix(JITDUMP_LOAD, out->size - at, code),
                                  code->pid,
                                  code->pid,
                                  code->start,
                                  code->start,
                                  code->size,
                                  code->index};
    finish(out, at, &record, sizeof record);
}

/* perf adds the last mapped size that it read to a move's length, and keeps it for the next. */
static void put_mapped_size(struct jbi_buffer *out, const struct jbi_jitdump_code *code,
                            uint32_t size)
{
    struct jitdump_unwinding_info record = {prefix(JITDUMP_UNWINDING_INFO, sizeof record, code),
                                            .mapped_size = size};
    jbi_buffer_put(out, &record, sizeof record);
}

void jbi_jitdump_put_remap(struct jbi_buffer *out, const struct jbi_jitdump_code *code,
                           uint32_t tables_size)
{
    if (tables_size)
        put_mapped_size(out, code, tables_size);
    struct jitdump_move record = {prefix(JITDUMP_MOVE, sizeof record, code),
                                  code->pid,
                                  code->pid,
                                  code->start,
                                  code->start,
                                  code->start,
                                  code->size,
                                  code->index};
    jbi_buffer_put(out, &record, sizeof record);
    if (tables_size)
        put_mapped_size(out, code, 0);
}
