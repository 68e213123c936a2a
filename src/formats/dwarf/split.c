/* Split DWARF: a skeleton in the binary has the addresses and lines, and its entries are in a .dwo
 * file, or in a .dwp package of many. An id ties the two, so that a stale file is never used. */
#include "formats/dwarf/internal.h"

struct package_index {
    uint32_t version, column_count, unit_count, slot_count;
    struct cursor ids, rows, cells;
};

static struct package_index read_index(struct cursor cursor)
{
    /* Version 5 has two bytes of version and two of padding, and version 2 four of version. */
    struct cursor peek = cursor;
    struct package_index index = {.version = cursor_u16(&peek) == 5 ? 5 : 2};
    cursor_u32(&cursor);
    index.column_count = cursor_u32(&cursor);
    index.unit_count = cursor_u32(&cursor);
    index.slot_count = cursor_u32(&cursor);
    index.ids = cursor_slice(&cursor, (uint64_t)index.slot_count * sizeof(uint64_t));
    index.rows = cursor_slice(&cursor, (uint64_t)index.slot_count * sizeof(uint32_t));
    index.cells = cursor_slice(&cursor, cursor_left(&cursor));
    return index;
}

/* Rows count from 1; 0 is none. */
static uint64_t row_of(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slot_count - 1, slot = id & mask, stride = (id >> 32 & mask) | 1;
    for (uint32_t i = 0; i < index->slot_count; i++, slot = (slot + stride) & mask) {
        uint64_t row = table_item(index->rows, slot, sizeof(uint32_t));
        if (!row || row > index->unit_count)
            break;
        if (table_item(index->ids, slot, sizeof id) == id)
            return row;
    }
    return 0;
}

static uint64_t cell_at(const struct package_index *index, uint64_t row, uint32_t column)
{
    return table_item(index->cells, row * index->column_count + column, sizeof(uint32_t));
}

/* Narrows a package's sections to one unit's parts of them. */
static bool select_unit(struct dwarf_sections *sections, uint64_t id)
{
    enum { MAX_COLUMNS = 16 };
    struct package_index index = read_index(sections->of[DWARF_CU_INDEX]);
    uint64_t row = index.column_count <= MAX_COLUMNS ? row_of(&index, id) : 0;
    for (uint32_t column = 0; row && column < index.column_count; column++) {
        uint64_t kind = cell_at(&index, 0, column);
        struct cursor *section = kind == DW_SECT_INFO          ? &sections->of[DWARF_INFO]
                                 : kind == DW_SECT_ABBREV      ? &sections->of[DWARF_ABBREV]
                                 : kind == DW_SECT_STR_OFFSETS ? &sections->of[DWARF_STR_OFFSETS]
                                 : kind == DW_SECT_RNGLISTS && index.version == 5
                                     ? &sections->of[DWARF_RNGLISTS]
                                     : NULL;
        if (section) {
            cursor_seek(section, cell_at(&index, row, column));
            *section = cursor_slice(section, cell_at(&index, index.unit_count + row, column));
        }
    }
    sections->of[DWARF_CU_INDEX] = (struct cursor){0};
    return row != 0;
}

bool dwarf_unit_join(struct dwarf_unit *skeleton, const struct dwarf_sections *sections)
{
    struct dwarf_sections own = *sections;
    if (own.of[DWARF_CU_INDEX].len && !select_unit(&own, skeleton->split_id))
        return false;
    struct dwarf_file *file = file_new(skeleton->file->reader, &own);
    if (!file)
        return false;
    file->is_split = true;
    for (struct dwarf_unit *unit = unit_starting_at(file, 0); unit;
         unit = unit_starting_at(file, unit->end)) {
        if (unit_read_root(unit) && unit->split_id == skeleton->split_id) {
            unit->skeleton = skeleton;
            skeleton->split = unit;
            return true;
        }
    }
    return false;
}
