/* The forms in which attributes are written, and the tables that they point into. */
#include "formats/dwarf/internal.h"

/* Beside a number of bytes. */
enum { ULEB = 32, SLEB, ADDRESS, OFFSET, STRING, BLOCK1, BLOCK2, BLOCK4, BLOCK, UNKNOWN };

struct form {
    uint8_t size, kind;
    bool is_known;
};

#define FORM(name, size, kind) [DW_FORM_##name] = {size, VALUE_##kind, true}
static const struct form forms[] = {
    FORM(addr, ADDRESS, ADDRESS),
    FORM(addrx, ULEB, ADDRESS_INDEX),
    FORM(addrx1, 1, ADDRESS_INDEX),
    FORM(addrx2, 2, ADDRESS_INDEX),
    FORM(addrx3, 3, ADDRESS_INDEX),
    FORM(addrx4, 4, ADDRESS_INDEX),
    FORM(block, BLOCK, OTHER),
    FORM(block1, BLOCK1, OTHER),
    FORM(block2, BLOCK2, OTHER),
    FORM(block4, BLOCK4, OTHER),
    FORM(data1, 1, NUMBER),
    FORM(data2, 2, NUMBER),
    FORM(data4, 4, NUMBER),
    FORM(data8, 8, NUMBER),
    FORM(data16, 16, OTHER),
    FORM(exprloc, BLOCK, OTHER),
    FORM(flag, 1, NUMBER),
    FORM(flag_present, 0, NUMBER),
    FORM(implicit_const, 0, NUMBER),
    FORM(line_strp, OFFSET, LINE_STRING_OFFSET),
    FORM(loclistx, ULEB, OTHER),
    FORM(ref1, 1, UNIT_REFERENCE),
    FORM(ref2, 2, UNIT_REFERENCE),
    FORM(ref4, 4, UNIT_REFERENCE),
    FORM(ref8, 8, UNIT_REFERENCE),
    FORM(ref_addr, OFFSET, FILE_REFERENCE),
    FORM(ref_sig8, 8, OTHER),
    FORM(ref_sup4, 4, SUPPLEMENT_REFERENCE),
    FORM(ref_sup8, 8, SUPPLEMENT_REFERENCE),
    FORM(ref_udata, ULEB, UNIT_REFERENCE),
    FORM(rnglistx, ULEB, RANGES_INDEX),
    FORM(sdata, SLEB, NUMBER),
    FORM(sec_offset, OFFSET, NUMBER),
    FORM(string, STRING, STRING),
    FORM(strp, OFFSET, STRING_OFFSET),
    FORM(strp_sup, OFFSET, SUPPLEMENT_STRING_OFFSET),
    FORM(strx, ULEB, STRING_INDEX),
    FORM(strx1, 1, STRING_INDEX),
    FORM(strx2, 2, STRING_INDEX),
    FORM(strx3, 3, STRING_INDEX),
    FORM(strx4, 4, STRING_INDEX),
    FORM(udata, ULEB, NUMBER),
};

static struct form form_of_extension(uint64_t code)
{
    switch (code) {
    case DW_FORM_GNU_addr_index:
        return forms[DW_FORM_addrx];
    case DW_FORM_GNU_str_index:
        return forms[DW_FORM_strx];
    case DW_FORM_GNU_strp_alt:
        return forms[DW_FORM_strp_sup];
    case DW_FORM_GNU_ref_alt:
        return (struct form){OFFSET, VALUE_SUPPLEMENT_REFERENCE, true};
    default:
        return (struct form){0};
    }
}

static inline struct form form_of(const struct dwarf_format *format, uint64_t code)
{
    struct form form = code < sizeof forms / sizeof *forms ? forms[code] : form_of_extension(code);
    if (!form.is_known)
        form.size = UNKNOWN;
    else if (form.size == ADDRESS || (code == DW_FORM_ref_addr && format->version == 2))
        form.size = format->address_size;
    else if (form.size == OFFSET)
        form.size = format->offset_size;
    return form;
}

int form_size(const struct dwarf_format *format, uint64_t form)
{
    int size = form_of(format, form).size;
    return size < ULEB ? size : VARIABLE_SIZE;
}

struct value value_read(struct cursor *cursor, const struct dwarf_format *format, uint64_t form)
{
    struct form how = form_of(format, form == DW_FORM_indirect ? cursor_uleb(cursor) : form);
    struct value value = {.kind = how.kind};
    if (how.size <= sizeof value.number)
        value.number = read_integer(cursor, how.size);
    else if (how.size == ULEB || how.size == SLEB)
        value.number = cursor_leb(cursor, how.size == SLEB);
    else if (how.size == STRING)
        value.number = (uintptr_t)cursor_string(cursor);
    else if (how.size == BLOCK)
        cursor_take(cursor, cursor_uleb(cursor));
    else if (how.size == UNKNOWN)
        cursor->failed = true;
    else if (how.size >= BLOCK1)
        cursor_take(cursor, read_integer(cursor, 1U << (how.size - BLOCK1)));
    else
        cursor_take(cursor, how.size);
    return value;
}

uint64_t table_item(struct cursor table, uint64_t index, unsigned size)
{
    cursor_take(&table, index > UINT32_MAX ? UINT64_MAX : index * size);
    uint64_t item = read_integer(&table, size);
    return table.failed ? UINT64_MAX : item;
}

/* A section of strings was cut after its last NUL. */
static const char *string_at(const struct dwarf_file *file, enum dwarf_section section,
                             uint64_t offset)
{
    const struct cursor *strings = file ? &file->sections.of[section] : NULL;
    return strings && offset < strings->len ? (const char *)strings->data + offset : NULL;
}

const char *value_string(const struct dwarf_unit *unit, struct value value)
{
    const struct dwarf_file *file = unit->file;
    const char *text = NULL;
    if (value.kind == VALUE_STRING)
        text = (const char *)(uintptr_t)value.number;
    else if (value.kind == VALUE_STRING_OFFSET)
        text = string_at(file, DWARF_STR, value.number);
    else if (value.kind == VALUE_LINE_STRING_OFFSET)
        text = string_at(file, DWARF_LINE_STR, value.number);
    else if (value.kind == VALUE_SUPPLEMENT_STRING_OFFSET)
        text = string_at(file->reader->supplement, DWARF_STR, value.number);
    else if (value.kind == VALUE_STRING_INDEX)
        text = string_at(file, DWARF_STR,
                         table_item(section_at(file, DWARF_STR_OFFSETS, unit->str_offsets_base),
                                    value.number, unit->format.offset_size));
    return text && *text ? text : NULL;
}

const char *entry_string(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                         enum attribute attribute)
{
    return entry_has(entry, attribute) ? value_string(unit, entry->values[attribute]) : NULL;
}

uint64_t value_address(const struct dwarf_unit *unit, struct value value)
{
    if (value.kind != VALUE_ADDRESS_INDEX)
        return value.number;
    const struct dwarf_unit *owner = unit->skeleton ? unit->skeleton : unit;
    return table_item(section_at(owner->file, DWARF_ADDR, owner->addr_base), value.number,
                      unit->format.address_size);
}
