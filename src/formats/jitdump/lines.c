#include "formats/jitdump/lines.h"

#include "formats/jitdump/v8_lines.h"

enum {
    /* Old perf forgot where .text lay in the ELF file that it made, and producers still add it. */
    PERF_TEXT_OFFSET = 0x40,
    /* LLVM writes a whole module's tables before its loads. Past this many, no load is coming. */
    MAX_WAITING_TABLES = 1 << 18,
};

static bool is_file_name(const char *text, size_t size)
{
    bool has_control = false;
    for (size_t i = 0; i + 1 < size; i++)
        has_control |= (uint8_t)text[i] < ' ' && text[i] != '\t';
    return !has_control;
}

/* Appends the name unless it is the last entry's. False if it is garbage. */
static bool add_file_name(struct jitdump_line_table *table, const struct jitdump_line_entry *entry,
                          uint32_t *file)
{
    const char *name = entry->file.text;
    size_t size = entry->file.length + 1;
    bool is_ditto = jitdump_line_is_ditto(entry);
    if (table->files.count && (is_ditto || strcmp(name, table->files.items + *file) == 0))
        return true;
    if (is_ditto) {
        name = "";
        size = 1;
    }
    *file = (uint32_t)table->files.count;
    VEC_RESERVE(table->files, size);
    memcpy(table->files.items + *file, name, size);
    table->files.count += size;
    return is_file_name(name, size);
}

/* File names with a NUL inside leave entries unread. */
bool jitdump_lines_are_all_read(const struct jitdump_record *record, const struct cursor *bytes)
{
    if (jitdump_fills(bytes->pos, bytes->len) || jitdump_fills(bytes->pos, record->size))
        return true;
    for (size_t at = bytes->pos; at < bytes->len; at++)
        if (bytes->data[at])
            return false;
    return true;
}

static bool read_table(struct jitdump_line_table *table, const struct jitdump_record *record,
                       struct cursor *bytes)
{
    table->lines.count = table->files.count = 0;
    cursor_seek(bytes, JITDUMP_DEBUG_INFO_SIZE);
    uint32_t file = 0;
    for (uint64_t i = 0; i < record->line_count; i++) {
        struct jitdump_line_entry entry = jitdump_line_entry_read(bytes);
        if (bytes->failed || !jitdump_line_is_near(entry.address, record->address) ||
            !add_file_name(table, &entry, &file))
            return false;
        VEC_PUSH(table->lines,
                 {(int32_t)(entry.address - record->address), entry.line, file, entry.column});
    }
    return !bytes->failed && jitdump_lines_are_all_read(record, bytes);
}

/* The table that waited for `address`, good until another is read, or NULL. */
static struct jitdump_line_table *take_table(struct jitdump_lines *lines, uint64_t address)
{
    uint64_t slot = u64map_get(&lines->waiting, address);
    if (!slot)
        return NULL;
    u64map_remove(&lines->waiting, address);
    VEC_PUSH(lines->unused_tables, (uint32_t)slot - 1);
    return &lines->tables.items[slot - 1];
}

static void count_as_dropped(struct jitdump_lines *lines, const struct jitdump_line_table *table)
{
    if (!lines->dropped_count++)
        lines->first_dropped_offset = table->offset;
}

size_t jitdump_lines_add(struct jitdump_lines *lines, const struct jitdump_record *record,
                         struct cursor bytes)
{
    if (lines->waiting.count >= MAX_WAITING_TABLES)
        jitdump_lines_forget(lines);
    take_table(lines, record->address);
    if (!lines->unused_tables.count) {
        VEC_PUSH(lines->unused_tables, (uint32_t)lines->tables.count);
        VEC_GROW_TO(lines->tables, lines->tables.count + 1);
    }
    uint32_t index = lines->unused_tables.items[lines->unused_tables.count - 1];
    struct jitdump_line_table *table = &lines->tables.items[index];
    table->garbled.count = 0;
    table->offset = record->offset;
    if (!read_table(table, record, &bytes)) {
        if (bytes.len != record->size)
            return 0;
        if (!lines->is_v8 || bytes.len <= JITDUMP_DEBUG_INFO_SIZE) {
            count_as_dropped(lines, table);
            return 0;
        }
        VEC_GROW_TO(table->garbled, bytes.len - JITDUMP_DEBUG_INFO_SIZE);
        memcpy(table->garbled.items, bytes.data + JITDUMP_DEBUG_INFO_SIZE, table->garbled.count);
    }
    lines->unused_tables.count--;
    *u64map_slot(&lines->waiting, record->address) = index + 1;
    return table->garbled.count ? 0 : bytes.pos;
}

/* No flag tells of the shift, and most tables fit their code either way. Those that fit only one
 * way decide for the whole file. */
int64_t jitdump_lines_shift(struct jitdump_lines *lines, int64_t first, int64_t last,
                            uint64_t code_size)
{
    int64_t size = (int64_t)MIN(code_size, INT32_MAX);
    const int64_t shifted_end = size + PERF_TEXT_OFFSET, proof = 2, hint = 1;
    if (last == shifted_end || (first >= PERF_TEXT_OFFSET && last > size && last < shifted_end)) {
        lines->shift_votes += proof;
    } else if (first < PERF_TEXT_OFFSET) {
        lines->shift_votes -= proof;
        return 0;
    } else if (!lines->shift_votes && !lines->is_v8) {
        lines->shift_votes = last == size ? -hint : (first == PERF_TEXT_OFFSET) * hint;
    }
    bool is_shifted = lines->shift_votes ? lines->shift_votes > 0 : lines->is_v8;
    return is_shifted ? PERF_TEXT_OFFSET : 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct jitdump_line *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->line, b->line);
}

static void sort_table(struct jitdump_line_table *table)
{
    for (size_t i = 1; i < table->lines.count; i++) {
        if (table->lines.items[i].offset < table->lines.items[i - 1].offset) {
            VEC_SORT(table->lines, compare_lines);
            return;
        }
    }
}

void jitdump_lines_attach(struct jitdump_lines *lines, struct code_load_event *load)
{
    struct jitdump_line_table *table = take_table(lines, load->address);
    if (table && table->garbled.count && !v8_lines_mend(table, load)) {
        count_as_dropped(lines, table);
        return;
    }
    if (!table || !table->lines.count ||
        (lines->is_v8 && !v8_lines_vet(&lines->positions, table, load->name)))
        return;
    sort_table(table);
    int64_t shift =
        jitdump_lines_shift(lines, table->lines.items[0].offset,
                            table->lines.items[table->lines.count - 1].offset, load->size);
    lines->attached.count = 0;
    VEC_FOR (entry, table->lines) {
        int64_t offset = entry->offset - shift;
        if (offset < 0) {
            /* Erlang starts in the function's header: the last such entry holds at its start. */
            lines->attached.count = 0;
            offset = 0;
        }
        if ((uint64_t)offset >= load->size)
            break;
        VEC_PUSH(lines->attached,
                 {(uint32_t)offset, entry->line, table->files.items + entry->file});
    }
    load->line_count = lines->attached.count;
    load->lines = load->line_count ? lines->attached.items : NULL;
}

void jitdump_lines_forget(struct jitdump_lines *lines)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&lines->waiting, &at));)
        VEC_PUSH(lines->unused_tables, (uint32_t)entry->value - 1);
    u64map_free(&lines->waiting);
}

void jitdump_lines_free(struct jitdump_lines *lines)
{
    VEC_FOR (table, lines->tables) {
        VEC_FREE(table->lines);
        VEC_FREE(table->files);
        VEC_FREE(table->garbled);
    }
    VEC_FREE(lines->tables);
    VEC_FREE(lines->unused_tables);
    VEC_FREE(lines->attached);
    free(TAKE(lines->positions.bits));
    u64map_free(&lines->waiting);
}
