/* Functions and inlined calls. Reading a unit notes only where their entries and their code are;
 * names and files are read when someone asks. */
#include "formats/dwarf/internal.h"

enum { MAX_REFERENCES = 16 }; /* From an entry to the one that has its name. */

struct scope_place {
    uint32_t entry; /* Its offset in the unit. */
    uint32_t caller;
};

/* Returns the scope that the entry's children are in. */
static uint32_t visit(struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct scope_place place, struct jbi_buffer *ranges)
{
    if (entry->tag == DW_TAG_subprogram)
        place.caller = 0;
    else if (entry->tag != DW_TAG_inlined_subroutine || !place.caller)
        return place.caller;
    uint32_t number = (uint32_t)ROW_COUNT(unit->scopes, place) + 1;
    size_t size_before = ranges->size;
    entry_ranges(unit->split ? unit->split : unit, entry, number, ranges);
    /* GCC can leave a call without code of its own around calls that have some. */
    if (ranges->size == size_before && !(place.caller && entry->has_children))
        return place.caller;
    jbi_buffer_put(&unit->scopes, &place, sizeof place);
    if (!unit->scopes.failed)
        return number;
    ranges->size = size_before;
    return 0;
}

uint32_t dwarf_unit_read_scopes(struct dwarf_unit *unit, struct jbi_buffer *ranges)
{
    struct dwarf_reader *reader = unit->file->reader;
    unit->has_read_scopes = true;
    if (!unit_read_root(unit))
        return 0;
    if (unit->split_name && reader->find_split_unit)
        reader->find_split_unit(reader, unit, unit->split_name, unit->directory);
    const struct dwarf_unit *source = unit->split ? unit->split : unit;
    struct cursor cursor = source->entries;
    if (cursor.len > UINT32_MAX || !budget_take(&reader->budget, cursor.len))
        return 0;

    struct jbi_buffer outer_scopes = {0};
    uint32_t scope = 0;
    do {
        struct scope_place place = {(uint32_t)cursor.pos, scope};
        struct dwarf_entry entry;
        if (!entry_read_if_code(source, &cursor, &entry)) {
            reader->met_damage = true;
            break;
        }
        uint32_t inner = visit(unit, &entry, place, ranges);
        if (entry.has_children) {
            ROW_PUSH(outer_scopes, uint32_t, scope);
            scope = inner;
        } else if (!entry.tag && outer_scopes.size) {
            outer_scopes.size -= sizeof scope;
            memcpy(&scope, outer_scopes.data + outer_scopes.size, sizeof scope);
        }
    } while (outer_scopes.size && !outer_scopes.failed && cursor_left(&cursor));
    reader->lacks_memory |= outer_scopes.failed || unit->scopes.failed;
    jbi_buffer_free(&outer_scopes);
    rows_shrink(&unit->scopes);
    return (uint32_t)ROW_COUNT(unit->scopes, struct scope_place);
}

uint32_t dwarf_unit_scope_at(struct dwarf_unit *unit, uint64_t address)
{
    if (!unit->has_read_scopes) {
        struct jbi_buffer ranges = {0};
        dwarf_unit_read_scopes(unit, &ranges);
        boundaries_make(&ranges, &unit->scope_boundaries);
        unit->file->reader->lacks_memory |= unit->scope_boundaries.failed;
        jbi_buffer_free(&ranges);
    }
    return boundaries_rank_at(&unit->scope_boundaries, address);
}

static bool read_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry)
{
    struct cursor cursor = unit->entries;
    cursor_seek(&cursor, offset);
    return entry_read(unit, &cursor, entry);
}

/* Reads the entry that this one completes. Returns its unit, or NULL. */
static struct dwarf_unit *follow(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
    enum attribute link =
        entry_has(entry, ATTRIBUTE_ORIGIN) ? ATTRIBUTE_ORIGIN : ATTRIBUTE_SPECIFICATION;
    if (!entry_has(entry, link))
        return NULL;
    struct value target = entry->values[link];
    if (target.kind == VALUE_UNIT_REFERENCE)
        return read_at(unit, target.number, entry) ? unit : NULL;
    struct dwarf_file *file = target.kind == VALUE_FILE_REFERENCE ? unit->file
                              : target.kind == VALUE_SUPPLEMENT_REFERENCE
                                  ? unit->file->reader->supplement
                                  : NULL;
    unit = file ? unit_holding(file, target.number) : NULL;
    return unit && unit_read_root(unit) && read_at(unit, target.number - unit->offset, entry)
               ? unit
               : NULL;
}

static const char *path_of(struct dwarf_unit *unit, const struct dwarf_entry *entry,
                           enum attribute attribute)
{
    return entry_has(entry, attribute) ? dwarf_unit_path(unit, entry->values[attribute].number)
                                       : NULL;
}

static uint32_t line_of(const struct dwarf_entry *entry, enum attribute attribute)
{
    uint64_t line = entry_number(entry, attribute, 0);
    return line <= UINT32_MAX ? (uint32_t)line : 0;
}

struct dwarf_scope dwarf_unit_scope(struct dwarf_unit *unit, uint32_t number)
{
    struct scope_place place = ROWS(unit->scopes, struct scope_place)[number - 1];
    struct dwarf_scope scope = {.caller = place.caller};
    struct dwarf_entry entry;
    unit = unit->split ? unit->split : unit;
    if (!read_at(unit, place.entry, &entry))
        return scope;
    scope.call_file = path_of(unit, &entry, ATTRIBUTE_CALL_FILE);
    scope.call_line = line_of(&entry, ATTRIBUTE_CALL_LINE);
    const char *plain_name = NULL;
    for (int i = 0; unit && i < MAX_REFERENCES; i++) {
        scope.name = scope.name ? scope.name : entry_string(unit, &entry, ATTRIBUTE_LINKAGE_NAME);
        scope.file = scope.file ? scope.file : path_of(unit, &entry, ATTRIBUTE_DECL_FILE);
        scope.line = scope.line ? scope.line : line_of(&entry, ATTRIBUTE_DECL_LINE);
        if (!scope.name && !plain_name)
            plain_name = entry_string(unit, &entry, ATTRIBUTE_NAME);
        scope.may_lack_linkage_name = !scope.name && !unit->is_c;
        unit = scope.name && scope.file && scope.line ? NULL : follow(unit, &entry);
    }
    scope.name = scope.name ? scope.name : plain_name;
    return scope;
}
