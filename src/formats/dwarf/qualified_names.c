/* GCC records no linkage name for a C++ function that is private to its unit. The entries around
 * its declaration give its scopes, which are spelled as a demangler would as far as they tell. */
#include "formats/dwarf/internal.h"

enum { MAX_PARTS = 64, MAX_NAME_BYTES = 16 << 10, MAX_TOTAL_BYTES = 64 << 20 };

#define SEPARATOR "::"

/* Offsets in the unit. */
struct parent {
    uint64_t child, parent;
};

static bool is_scope(uint32_t tag)
{
    return is_namespace_or_class(tag) || tag == DW_TAG_subprogram ||
           tag == DW_TAG_inlined_subroutine;
}

static void read_parents(struct dwarf_unit *unit)
{
    struct dwarf_reader *reader = unit->file->reader;
    unit->has_read_parents = true;
    struct cursor cursor = unit->entries;
    if (!budget_take(&reader->budget, cursor.len))
        return;
    struct jbi_buffer outer = {0};
    uint64_t parent = 0;
    do {
        uint64_t offset = cursor.pos;
        struct dwarf_entry entry;
        if (!entry_read_if_code(unit, &cursor, &entry))
            break;
        if (parent && is_scope(entry.tag) && entry.tag != DW_TAG_inlined_subroutine)
            ROW_PUSH(unit->parents, struct parent, offset, parent);
        if (entry.has_children) {
            ROW_PUSH(outer, uint64_t, parent);
            parent = is_scope(entry.tag) ? offset : parent;
        } else if (!entry.tag && outer.size) {
            outer.size -= sizeof parent;
            memcpy(&parent, outer.data + outer.size, sizeof parent);
        }
    } while (outer.size && !outer.failed && cursor_left(&cursor));
    reader->lacks_memory |= outer.failed || unit->parents.failed;
    jbi_buffer_free(&outer);
    rows_shrink(&unit->parents);
}

/* Reads the declaration of the scope that the entry is in. Returns its unit, or NULL. */
static struct dwarf_unit *go_outward(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
    if (!unit->has_read_parents)
        read_parents(unit);
    const struct parent *row = rows_last_up_to(&unit->parents, sizeof *row, entry->offset);
    return row && row->child == entry->offset && entry_read_at(unit, row->parent, entry)
               ? entry_declaration(unit, entry)
               : NULL;
}

static const char *name_of_scope(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                                 const char *member)
{
    static const char call[] = "operator()";
    const char *name = entry_string(unit, entry, ATTRIBUTE_NAME);
    if (name)
        return name;
    if (entry->tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    return strncmp(member, call, sizeof call - 1) == 0 ? "{lambda}" : "{unnamed type}";
}

/* `parts` has the innermost first. The unit owns the result, which is NULL beyond the limits. */
static const char *join(struct dwarf_unit *unit, const char *const *parts, size_t count)
{
    struct dwarf_reader *reader = unit->file->reader;
    size_t size = 0;
    for (size_t i = 0; i < count && size <= MAX_NAME_BYTES; i++)
        size += strnlen(parts[i], MAX_NAME_BYTES) + strlen(SEPARATOR);
    if (size > MAX_NAME_BYTES || size > MAX_TOTAL_BYTES - reader->qualified_bytes)
        return NULL;
    reader->qualified_bytes += size;
    char *name = malloc(size);
    char **slot = name ? (char **)jbi_buffer_extend(&unit->qualified_names, sizeof name) : NULL;
    if (!slot) {
        free(name);
        reader->lacks_memory = true;
        return NULL;
    }
    *slot = name;
    for (char *end = name; count--;)
        end = stpcpy(stpcpy(end, parts[count]), count ? SEPARATOR : "");
    return name;
}

/* A lambda's operator has no place of its own, and only places tell lambdas apart. */
static void take_place(struct dwarf_unit *unit, const struct dwarf_entry *entry,
                       struct dwarf_scope *function)
{
    uint64_t line = entry_number(entry, ATTRIBUTE_DECL_LINE, 0);
    if (line && line <= UINT32_MAX && entry_has(entry, ATTRIBUTE_DECL_FILE)) {
        function->file = dwarf_unit_path(unit, entry->values[ATTRIBUTE_DECL_FILE].number);
        function->line = (uint32_t)line;
    }
}

void qualify_name(struct dwarf_unit *unit, uint64_t offset, struct dwarf_scope *function)
{
    struct dwarf_entry entry;
    struct dwarf_unit *at = function->name && entry_read_at(unit, offset, &entry)
                                ? entry_declaration(unit, &entry)
                                : NULL;
    if (!at || !(unit->is_cxx || at->is_cxx))
        return;
    bool is_external = entry_has(&entry, ATTRIBUTE_EXTERNAL);
    const char *parts[MAX_PARTS] = {function->name};
    size_t count = 1;
    for (; count < MAX_PARTS && (at = go_outward(at, &entry)); count++) {
        if (count == 1 && entry.tag == DW_TAG_namespace && is_external)
            return; /* It is extern "C", and its symbol has no scopes. */
        if (count == 1 && entry.tag != DW_TAG_namespace && !function->line)
            take_place(at, &entry, function);
        parts[count] = name_of_scope(at, &entry, parts[count - 1]);
    }
    const char *name = count > 1 && count < MAX_PARTS ? join(unit, parts, count) : NULL;
    function->name = name ? name : function->name;
}

void qualified_names_free(struct dwarf_unit *unit)
{
    for (size_t i = 0; i < ROW_COUNT(unit->qualified_names, char *); i++)
        free(ROWS(unit->qualified_names, char *)[i]);
    jbi_buffer_free(&unit->qualified_names);
    jbi_buffer_free(&unit->parents);
}
