/* The addresses of an entry's code. What the linker discarded is left out: it keeps its entry, with
 * an address of 0, 1 or -1. */
#include "formats/dwarf/internal.h"

struct range_sink {
    struct dwarf_reader *reader;
    struct jbi_buffer *ranges;
    uint32_t rank;
};

static void add(const struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (is_code_range(sink->reader, start, end))
        ROW_PUSH(*sink->ranges, struct ranked_range, start, end, sink->rank);
}

/* Up to DWARF 4. A split unit's lists are in its skeleton's file. */
static void add_pairs(const struct range_sink *sink, const struct dwarf_unit *unit, uint64_t offset)
{
    const struct dwarf_unit *owner = unit->skeleton ? unit->skeleton : unit;
    offset += unit->skeleton ? owner->split_ranges_base : 0;
    struct cursor list = section_at(owner->file, DWARF_RANGES, offset);
    unsigned size = unit->format.address_size;
    uint64_t base = owner->base_address, selects_base = UINT64_MAX >> (64 - 8 * size);
    while (budget_take(&sink->reader->budget, 1)) {
        uint64_t start = read_integer(&list, size), end = read_integer(&list, size);
        if (list.failed || (!start && !end))
            break;
        if (start == selects_base)
            base = end;
        else if (base < sink->reader->code_end)
            add(sink, base + start, base + end);
    }
    sink->reader->met_damage |= list.failed;
}

static uint64_t read_address(const struct dwarf_unit *unit, struct cursor *list, bool is_index)
{
    uint64_t form = is_index ? DW_FORM_addrx : DW_FORM_addr;
    return value_address(unit, value_read(list, &unit->format, form));
}

static void add_list(const struct range_sink *sink, const struct dwarf_unit *unit,
                     struct cursor list)
{
    uint64_t base = (unit->skeleton ? unit->skeleton : unit)->base_address;
    /* Offsets from a discarded base could reach into other code. A unit's own base may be 0. */
    bool has_base = base < sink->reader->code_end;
    for (uint8_t kind; (kind = cursor_u8(&list)) && budget_take(&sink->reader->budget, 1);) {
        uint64_t start = 0, end = 0;
        if (kind == DW_RLE_offset_pair) {
            start = base + cursor_uleb(&list);
            end = base + cursor_uleb(&list);
            end = has_base ? end : 0;
        } else if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            base = read_address(unit, &list, kind == DW_RLE_base_addressx);
            has_base = is_code_range(sink->reader, base, UINT64_MAX);
        } else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length) {
            start = read_address(unit, &list, kind == DW_RLE_startx_length);
            end = start + cursor_uleb(&list);
        } else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
            start = read_address(unit, &list, kind == DW_RLE_startx_endx);
            end = read_address(unit, &list, kind == DW_RLE_startx_endx);
        } else {
            list.failed = true;
        }
        if (!list.failed)
            add(sink, start, end);
    }
    sink->reader->met_damage |= list.failed;
}

static uint64_t offset_of_list(const struct dwarf_unit *unit, struct value ranges)
{
    if (ranges.kind != VALUE_RANGES_INDEX)
        return ranges.number;
    uint64_t offset = table_item(section_at(unit->file, DWARF_RNGLISTS, unit->rnglists_base),
                                 ranges.number, unit->format.offset_size);
    return offset == UINT64_MAX ? offset : unit->rnglists_base + offset;
}

void entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t rank,
                  struct jbi_buffer *ranges)
{
    struct range_sink sink = {unit->file->reader, ranges, rank};
    if (entry_has(entry, ATTRIBUTE_RANGES)) {
        uint64_t offset = offset_of_list(unit, entry->values[ATTRIBUTE_RANGES]);
        if (unit->format.version < 5)
            add_pairs(&sink, unit, offset);
        else
            add_list(&sink, unit, section_at(unit->file, DWARF_RNGLISTS, offset));
    } else if (entry_has(entry, ATTRIBUTE_LOW_PC) && entry_has(entry, ATTRIBUTE_HIGH_PC)) {
        uint64_t start = value_address(unit, entry->values[ATTRIBUTE_LOW_PC]);
        struct value high = entry->values[ATTRIBUTE_HIGH_PC];
        add(&sink, start,
            high.kind == VALUE_NUMBER ? start + high.number : value_address(unit, high));
    }
}
