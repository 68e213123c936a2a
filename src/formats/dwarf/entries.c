/* Debugging entries. Most describe types and variables, so each abbreviation is turned into the
 * fewest steps that get past it: a run of ignored attributes of a fixed size is a single skip. */
#include "formats/dwarf/internal.h"

#include <search.h>

enum { MAX_ATTRIBUTES = 255 };

/* DW_AT_GNU_discriminator, which older headers lack. */
enum { AT_CALL_DISCRIMINATOR = 0x2136 };

struct step {
    uint32_t constant; /* For DW_FORM_implicit_const. */
    uint16_t form;
    uint16_t skip_before : 11, attribute : 5;
};

struct abbreviation {
    uint64_t code;
    uint32_t first_step;
    uint16_t tag;
    uint16_t skip_after;
    uint8_t step_count;
    bool has_children, has_code;
    int16_t size; /* Or VARIABLE_SIZE. */
};

/* Units can share one, as after dwz or link-time optimisation. */
struct abbreviation_table {
    uint64_t offset;
    struct dwarf_format format;
    struct jbi_buffer abbreviations, steps;
};

static enum attribute attribute_named(uint64_t name)
{
    switch (name) {
        /* clang-format off */
    case DW_AT_name:              return ATTRIBUTE_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name: return ATTRIBUTE_LINKAGE_NAME;
    case DW_AT_external:          return ATTRIBUTE_EXTERNAL;
    case DW_AT_abstract_origin:   return ATTRIBUTE_ORIGIN;
    case DW_AT_specification:     return ATTRIBUTE_SPECIFICATION;
    case DW_AT_decl_file:         return ATTRIBUTE_DECL_FILE;
    case DW_AT_decl_line:         return ATTRIBUTE_DECL_LINE;
    case DW_AT_call_file:         return ATTRIBUTE_CALL_FILE;
    case DW_AT_call_line:         return ATTRIBUTE_CALL_LINE;
    case AT_CALL_DISCRIMINATOR:   return ATTRIBUTE_CALL_DISCRIMINATOR;
    case DW_AT_low_pc:            return ATTRIBUTE_LOW_PC;
    case DW_AT_high_pc:           return ATTRIBUTE_HIGH_PC;
    case DW_AT_ranges:            return ATTRIBUTE_RANGES;
    case DW_AT_stmt_list:         return ATTRIBUTE_LINES;
    case DW_AT_language:          return ATTRIBUTE_LANGUAGE;
    case DW_AT_comp_dir:          return ATTRIBUTE_DIRECTORY;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:     return ATTRIBUTE_ADDR_BASE;
    case DW_AT_str_offsets_base:  return ATTRIBUTE_STR_OFFSETS_BASE;
    case DW_AT_rnglists_base:     return ATTRIBUTE_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base:   return ATTRIBUTE_SPLIT_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:      return ATTRIBUTE_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:        return ATTRIBUTE_SPLIT_ID;
    default:                      return ATTRIBUTE_IGNORED;
        /* clang-format on */
    }
}

static bool is_read(const struct dwarf_reader *reader, uint64_t tag)
{
    if (is_namespace_or_class(tag))
        return reader->qualifies_names;
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_skeleton_unit;
}

static void add_steps(struct abbreviation_table *table, struct cursor *cursor,
                      struct abbreviation *abbreviation, bool is_wanted)
{
    enum { MAX_SKIP = 1024 };
    for (unsigned count = 0; count < MAX_ATTRIBUTES; count++) {
        uint64_t name = read_uleb(cursor), form = read_uleb(cursor);
        if (!name && !form)
            return;
        int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(cursor) : 0;
        enum attribute attribute = is_wanted ? attribute_named(name) : ATTRIBUTE_IGNORED;
        abbreviation->has_code |= attribute == ATTRIBUTE_LOW_PC || attribute == ATTRIBUTE_RANGES;
        int size = form_size(&table->format, form);
        bool is_fixed = size != VARIABLE_SIZE && abbreviation->size != VARIABLE_SIZE;
        abbreviation->size = (int16_t)(is_fixed ? abbreviation->size + size : VARIABLE_SIZE);
        if (!attribute && size != VARIABLE_SIZE && abbreviation->skip_after < MAX_SKIP) {
            abbreviation->skip_after += size;
            continue;
        }
        ROW_PUSH(table->steps, struct step, (uint32_t)constant, form > UINT16_MAX ? 0 : form,
                 abbreviation->skip_after, attribute);
        abbreviation->skip_after = 0;
        abbreviation->step_count++;
    }
    cursor->failed = true;
}

static void read_table(struct abbreviation_table *table, const struct dwarf_file *file)
{
    struct cursor cursor = section_at(file, DWARF_ABBREV, table->offset);
    for (uint64_t code; (code = cursor_uleb(&cursor));) {
        size_t start = cursor.pos;
        uint64_t tag = cursor_uleb(&cursor);
        struct abbreviation abbreviation = {
            .code = code,
            .first_step = (uint32_t)ROW_COUNT(table->steps, struct step),
            .tag = tag && tag < DW_TAG_hi_user ? (uint16_t)tag : DW_TAG_hi_user,
            .has_children = cursor_u8(&cursor)};
        add_steps(table, &cursor, &abbreviation, is_read(file->reader, abbreviation.tag));
        if (cursor.failed || table->steps.failed ||
            !budget_take(&file->reader->budget, cursor.pos - start))
            break;
        jbi_buffer_put(&table->abbreviations, &abbreviation, sizeof abbreviation);
    }
    rows_sort(&table->abbreviations, sizeof(struct abbreviation), rows_by_key);
    rows_shrink(&table->abbreviations);
    rows_shrink(&table->steps);
    file->reader->lacks_memory |= table->abbreviations.failed || table->steps.failed;
}

static int by_offset_then_format(const void *left, const void *right)
{
    const struct abbreviation_table *a = left, *b = right;
    return a->offset != b->offset ? rows_order(a->offset, b->offset)
                                  : memcmp(&a->format, &b->format, sizeof a->format);
}

const struct abbreviation_table *abbreviations_of(const struct dwarf_unit *unit)
{
    struct abbreviation_table *table = malloc(sizeof *table), **known = NULL;
    if (table) {
        *table = (struct abbreviation_table){.offset = unit->abbreviations_offset,
                                             .format = unit->format};
        known = tsearch(table, &unit->file->abbreviation_tables, by_offset_then_format);
    }
    if (known && *known == table) {
        read_table(table, unit->file);
        return table;
    }
    free(table);
    unit->file->reader->lacks_memory |= !known;
    return known ? *known : NULL;
}

static void free_table(void *pointer)
{
    struct abbreviation_table *table = pointer;
    jbi_buffer_free(&table->abbreviations);
    jbi_buffer_free(&table->steps);
    free(table);
}

void abbreviations_free(struct dwarf_file *file)
{
    tdestroy(file->abbreviation_tables, free_table);
}

static inline const struct abbreviation *abbreviation_of(const struct abbreviation_table *table,
                                                         uint64_t code)
{
    const struct abbreviation *all = ROWS(table->abbreviations, struct abbreviation);
    if (code <= ROW_COUNT(table->abbreviations, *all) && all[code - 1].code == code)
        return &all[code - 1];
    const struct abbreviation *found = rows_last_up_to(&table->abbreviations, sizeof *all, code);
    return found && found->code == code ? found : NULL;
}

static inline bool read_entry(const struct dwarf_unit *unit, struct cursor *cursor,
                              struct dwarf_entry *entry, bool only_if_code)
{
    uint64_t code = read_uleb(cursor);
    entry->tag = entry->present = 0;
    entry->has_children = false;
    const struct abbreviation *abbreviation =
        code ? abbreviation_of(unit->abbreviations, code) : NULL;
    if (!abbreviation)
        return !code && !cursor->failed;
    entry->tag = abbreviation->tag;
    entry->has_children = abbreviation->has_children;
    bool is_wanted = !only_if_code || abbreviation->has_code;
    if (!is_wanted && abbreviation->size != VARIABLE_SIZE)
        return cursor_take(cursor, (uint64_t)abbreviation->size) != NULL;
    const struct step *steps = ROWS(unit->abbreviations->steps, struct step);
    for (size_t i = 0; i < abbreviation->step_count; i++) {
        struct step step = steps[abbreviation->first_step + i];
        cursor_take(cursor, step.skip_before);
        struct value value = value_read(cursor, &unit->format, step.form);
        entry->values[step.attribute] = (struct value){value.number + step.constant, value.kind};
        entry->present |= (uint32_t)is_wanted << step.attribute;
    }
    return cursor_take(cursor, abbreviation->skip_after) != NULL;
}

bool entry_read(const struct dwarf_unit *unit, struct cursor *cursor, struct dwarf_entry *entry)
{
    return read_entry(unit, cursor, entry, false);
}

bool entry_read_if_code(const struct dwarf_unit *unit, struct cursor *cursor,
                        struct dwarf_entry *entry)
{
    return read_entry(unit, cursor, entry, true);
}

bool entry_read_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry)
{
    struct cursor cursor = unit->entries;
    cursor_seek(&cursor, offset);
    entry->offset = offset;
    return entry_read(unit, &cursor, entry);
}

struct dwarf_unit *entry_follow(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
    enum attribute link =
        entry_has(entry, ATTRIBUTE_ORIGIN) ? ATTRIBUTE_ORIGIN : ATTRIBUTE_SPECIFICATION;
    if (!entry_has(entry, link))
        return NULL;
    struct value target = entry->values[link];
    if (target.kind == VALUE_UNIT_REFERENCE)
        return entry_read_at(unit, target.number, entry) ? unit : NULL;
    struct dwarf_file *file = target.kind == VALUE_FILE_REFERENCE ? unit->file
                              : target.kind == VALUE_SUPPLEMENT_REFERENCE
                                  ? unit->file->reader->supplement
                                  : NULL;
    unit = file ? unit_holding(file, target.number) : NULL;
    return unit && unit_read_root(unit) && entry_read_at(unit, target.number - unit->offset, entry)
               ? unit
               : NULL;
}

struct dwarf_unit *entry_declaration(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
    for (int i = 0; unit && i < MAX_REFERENCES; i++) {
        if (!entry_has(entry, ATTRIBUTE_ORIGIN) && !entry_has(entry, ATTRIBUTE_SPECIFICATION))
            return unit;
        unit = entry_follow(unit, entry);
    }
    return NULL;
}
