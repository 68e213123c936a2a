/* From an address to its unit. .debug_aranges answers without touching any other unit, but Clang
 * does not write it, and a binary may have it for only some units. So the first address that it
 * lacks has the units' own ranges indexed instead. */
#include "formats/dwarf/internal.h"

/* Units that have a copy each of one inline function may all claim its address. The linker kept the
 * first, so ranks go down. */
static uint32_t add_unit(struct dwarf_reader *reader, uint64_t offset)
{
    uint32_t rank = UINT32_MAX - (uint32_t)ROW_COUNT(reader->unit_offsets, uint64_t);
    ROW_PUSH(reader->unit_offsets, uint64_t, offset);
    return rank;
}

static void add_aranges(struct dwarf_reader *reader, struct jbi_buffer *ranges)
{
    for (struct cursor section = section_at(reader->main, DWARF_ARANGES, 0);
         cursor_left(&section);) {
        uint8_t offset_size;
        struct cursor set = take_contribution(&section, &offset_size);
        uint16_t version = cursor_u16(&set);
        uint64_t offset = read_integer(&set, offset_size);
        size_t size = cursor_u8(&set), segment_size = cursor_u8(&set);
        if (version != 2 || (size != 4 && size != 8) || segment_size)
            continue;
        uint32_t rank = add_unit(reader, offset);
        cursor_take(&set, -set.pos % (2 * size));
        /* A discarded function can look like the end of the set. */
        while (cursor_left(&set) >= 2 * size) {
            uint64_t start = read_integer(&set, size), end = start + read_integer(&set, size);
            if (is_code_range(reader, start, end))
                ROW_PUSH(*ranges, struct ranked_range, start, end, rank);
        }
    }
}

static void add_own_ranges(struct dwarf_unit *unit, struct jbi_buffer *ranges)
{
    struct cursor cursor = unit->entries;
    struct dwarf_entry root;
    if (!unit_read_root(unit) || !entry_read(unit, &cursor, &root) ||
        (root.tag != DW_TAG_compile_unit && root.tag != DW_TAG_skeleton_unit))
        return;
    uint32_t rank = add_unit(unit->file->reader, unit->offset);
    if (entry_has(&root, ATTRIBUTE_RANGES) || entry_has(&root, ATTRIBUTE_HIGH_PC)) {
        entry_ranges(unit, &root, rank, ranges);
        return;
    }
    const struct jbi_buffer *sequences = &dwarf_unit_lines(unit)->sequences;
    for (size_t i = 0; i < ROW_COUNT(*sequences, struct dwarf_sequence); i++) {
        const struct dwarf_sequence *sequence = &ROWS(*sequences, struct dwarf_sequence)[i];
        ROW_PUSH(*ranges, struct ranked_range, sequence->start, sequence->end, rank);
    }
}

/* What .debug_aranges has answered stays so, whatever was asked before. */
static void index_more(struct dwarf_reader *reader)
{
    struct jbi_buffer ranges = {0};
    reader->unit_offsets.size = 0;
    add_aranges(reader, &ranges);
    if (++reader->indexed == INDEXED_ALL_UNITS) {
        for (struct dwarf_unit *unit = NULL; (unit = dwarf_next_unit(reader, unit));)
            add_own_ranges(unit, &ranges);
    }
    ranges.size = reader->unit_offsets.failed ? 0 : ranges.size;
    boundaries_make(&ranges, &reader->unit_boundaries);
    reader->lacks_memory |= reader->unit_offsets.failed || reader->unit_boundaries.failed;
    jbi_buffer_free(&ranges);
}

struct dwarf_unit *dwarf_unit_of_address(struct dwarf_reader *reader, uint64_t address)
{
    if (!reader->main || !is_code_range(reader, address, UINT64_MAX))
        return NULL;
    uint32_t rank;
    while (!(rank = boundaries_rank_at(&reader->unit_boundaries, address))) {
        if (reader->indexed == INDEXED_ALL_UNITS)
            return NULL;
        index_more(reader);
    }
    return unit_starting_at(reader->main, ROWS(reader->unit_offsets, uint64_t)[UINT32_MAX - rank]);
}
