#include "formats/object/debug_tables.h"

#include "formats/dwarf/rows.h"

static void add_scopes(struct debug_tables *tables, struct dwarf_unit *unit)
{
    uint32_t earlier = (uint32_t)ROW_COUNT(tables->scopes, struct dwarf_scope);
    size_t first_range = ROW_COUNT(tables->ranges, struct ranked_range);
    uint32_t count = dwarf_unit_read_scopes(unit, &tables->ranges);
    for (size_t i = first_range; i < ROW_COUNT(tables->ranges, struct ranked_range); i++)
        ROWS(tables->ranges, struct ranked_range)[i].rank += earlier;
    for (uint32_t number = 1; number <= count; number++) {
        struct dwarf_scope scope = dwarf_unit_scope(unit, number);
        struct dwarf_copy copy = scope.caller && scope.may_lack_linkage_name
                                     ? dwarf_unit_copy_of(unit, number)
                                     : (struct dwarf_copy){0};
        if (copy.plain_name)
            ROW_PUSH(tables->copies, struct debug_copy, earlier + number, copy);
        scope.caller += scope.caller ? earlier : 0;
        jbi_buffer_put(&tables->scopes, &scope, sizeof scope);
    }
}

static void add_rows(struct debug_tables *tables, struct dwarf_unit *unit)
{
    const struct dwarf_lines *lines = dwarf_unit_lines(unit);
    for (size_t i = 0; i < ROW_COUNT(lines->sequences, struct dwarf_sequence); i++) {
        const struct dwarf_sequence *sequence = &ROWS(lines->sequences, struct dwarf_sequence)[i];
        const struct dwarf_row *row = ROWS(lines->rows, struct dwarf_row) + sequence->first_row;
        for (size_t left = sequence->row_count; left; left--, row++) {
            if (row->offset < sequence->end - sequence->start)
                ROW_PUSH(tables->rows, struct debug_row, sequence->start + row->offset,
                         dwarf_unit_path(unit, row->file), row->line > INT32_MAX ? 0 : row->line,
                         (uint32_t)ROW_COUNT(tables->rows, struct debug_row) + 1);
        }
        ROW_PUSH(tables->rows, struct debug_row, .address = sequence->end);
    }
}

static int by_address_then_order(const void *left, const void *right)
{
    const struct debug_row *a = left, *b = right;
    return a->address != b->address ? rows_order(a->address, b->address)
                                    : rows_order(a->order, b->order);
}

bool debug_tables_read(struct debug_tables *tables, const struct placed_image *image)
{
    struct dwarf_reader *reader = &tables->reader;
    tables->budget = image->budget;
    *reader = (struct dwarf_reader){
        .code_start = 1, .code_end = UINT64_MAX, .tidies_paths = true, .qualifies_names = true};
    dwarf_reader_start(reader, &image->dwarf, NULL);
    for (struct dwarf_unit *unit = NULL; (unit = dwarf_next_unit(reader, unit));) {
        add_scopes(tables, unit);
        add_rows(tables, unit);
    }
    rows_sort(&tables->rows, sizeof(struct debug_row), by_address_then_order);
    boundaries_make(&tables->ranges, &tables->innermost);
    /* Without its inlined calls, a line would seem to be the function's own. */
    tables->budget = reader->budget ? tables->budget : 0;
    return !reader->lacks_memory && !tables->scopes.failed && !tables->rows.failed &&
           !tables->innermost.failed && !tables->copies.failed;
}

void debug_tables_free(struct debug_tables *tables)
{
    jbi_buffer_free(&tables->scopes);
    jbi_buffer_free(&tables->ranges);
    jbi_buffer_free(&tables->rows);
    jbi_buffer_free(&tables->copies);
    jbi_buffer_free(&tables->innermost);
    dwarf_reader_free(&tables->reader);
}
