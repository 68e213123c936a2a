/* Functions and inlined calls. Reading a unit notes only where their entries and their code are;
 * names and files are read when someone asks. */
#include "formats/dwarf/internal.h"

enum { RECENT_ORIGIN_BITS = 10 };

struct scope {
    uint32_t function, caller;
    uint32_t call_file, call_line, call_discriminator;
};

/* The calls that inline one function share this, so that its entries are read once. */
struct scope_function {
    const char *name, *file;
    uint32_t line;
    uint32_t entry; /* An offset in the unit. */
    bool is_described, may_lack_linkage_name;
};

struct walk {
    struct dwarf_unit *unit;
    struct jbi_buffer *ranges;
    struct recent_origin {
        uint64_t reference;
        uint32_t kind, function;
    } recent[1 << RECENT_ORIGIN_BITS];
};

/* UINT32_MAX is no file's number, and 0 no line's. */
static uint32_t number_of(const struct dwarf_entry *entry, enum attribute attribute,
                          uint32_t fallback)
{
    uint64_t number = entry_number(entry, attribute, fallback);
    return number <= UINT32_MAX ? (uint32_t)number : fallback;
}

static uint32_t function_of(struct walk *walk, const struct dwarf_entry *entry, uint32_t offset)
{
    uint32_t next = (uint32_t)ROW_COUNT(walk->unit->functions, struct scope_function);
    if (entry->tag == DW_TAG_inlined_subroutine && entry_has(entry, ATTRIBUTE_ORIGIN)) {
        struct value origin = entry->values[ATTRIBUTE_ORIGIN];
        struct recent_origin *recent =
            &walk->recent[origin.number * 0x9e3779b97f4a7c15 >> (64 - RECENT_ORIGIN_BITS)];
        if (origin.number && recent->reference == origin.number && recent->kind == origin.kind)
            return recent->function;
        *recent = (struct recent_origin){origin.number, origin.kind, next};
    }
    ROW_PUSH(walk->unit->functions, struct scope_function, .entry = offset);
    return next;
}

/* Returns the scope that the entry's children are in. */
static uint32_t visit(struct walk *walk, const struct dwarf_entry *entry, uint32_t offset,
                      uint32_t caller)
{
    struct dwarf_unit *unit = walk->unit;
    if (entry->tag == DW_TAG_subprogram)
        caller = 0;
    else if (entry->tag != DW_TAG_inlined_subroutine || !caller)
        return caller;
    uint32_t number = (uint32_t)ROW_COUNT(unit->scopes, struct scope) + 1;
    size_t size_before = walk->ranges->size;
    entry_ranges(unit->split ? unit->split : unit, entry, number, walk->ranges);
    /* A call may have no code of its own around calls that have some. */
    if (walk->ranges->size == size_before && !(caller && entry->has_children))
        return caller;
    uint32_t function = function_of(walk, entry, offset);
    if (!unit->functions.failed)
        ROW_PUSH(unit->scopes, struct scope, function, caller,
                 number_of(entry, ATTRIBUTE_CALL_FILE, UINT32_MAX),
                 number_of(entry, ATTRIBUTE_CALL_LINE, 0),
                 number_of(entry, ATTRIBUTE_CALL_DISCRIMINATOR, 0));
    if (!unit->functions.failed && !unit->scopes.failed)
        return number;
    walk->ranges->size = size_before;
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
    struct walk walk = {.unit = unit, .ranges = ranges};
    uint32_t scope = 0;
    do {
        uint32_t offset = (uint32_t)cursor.pos;
        struct dwarf_entry entry;
        if (!entry_read_if_code(source, &cursor, &entry)) {
            reader->met_damage = true;
            break;
        }
        uint32_t inner = visit(&walk, &entry, offset, scope);
        if (entry.has_children) {
            ROW_PUSH(outer_scopes, uint32_t, scope);
            scope = inner;
        } else if (!entry.tag && outer_scopes.size) {
            outer_scopes.size -= sizeof scope;
            memcpy(&scope, outer_scopes.data + outer_scopes.size, sizeof scope);
        }
    } while (outer_scopes.size && !outer_scopes.failed && cursor_left(&cursor));
    reader->lacks_memory |= outer_scopes.failed || unit->scopes.failed || unit->functions.failed;
    jbi_buffer_free(&outer_scopes);
    rows_shrink(&unit->scopes);
    rows_shrink(&unit->functions);
    return (uint32_t)ROW_COUNT(unit->scopes, struct scope);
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

static void describe(struct dwarf_unit *unit, struct scope_function *function)
{
    struct dwarf_entry entry;
    const char *plain_name = NULL;
    function->is_described = true;
    if (!entry_read_at(unit, function->entry, &entry))
        return;
    for (int i = 0; unit && i < MAX_REFERENCES; i++) {
        if (!function->name)
            function->name = entry_string(unit, &entry, ATTRIBUTE_LINKAGE_NAME);
        if (!function->name && !plain_name)
            plain_name = entry_string(unit, &entry, ATTRIBUTE_NAME);
        if (!function->file && entry_has(&entry, ATTRIBUTE_DECL_FILE))
            function->file = dwarf_unit_path(unit, entry.values[ATTRIBUTE_DECL_FILE].number);
        if (!function->line)
            function->line = number_of(&entry, ATTRIBUTE_DECL_LINE, 0);
        function->may_lack_linkage_name = !function->name && !unit->is_c;
        unit =
            function->name && function->file && function->line ? NULL : entry_follow(unit, &entry);
    }
    function->name = function->name ? function->name : plain_name;
}

static void qualify(struct dwarf_unit *unit, struct scope_function *function)
{
    struct dwarf_scope named = {
        .name = function->name, .file = function->file, .line = function->line};
    qualify_name(unit, function->entry, &named);
    function->name = named.name;
    function->file = named.file;
    function->line = named.line;
}

struct dwarf_scope dwarf_unit_scope(struct dwarf_unit *unit, uint32_t number)
{
    const struct scope *scope = &ROWS(unit->scopes, struct scope)[number - 1];
    struct scope_function *function =
        &ROWS(unit->functions, struct scope_function)[scope->function];
    if (!function->is_described) {
        struct dwarf_unit *source = unit->split ? unit->split : unit;
        describe(source, function);
        if (function->may_lack_linkage_name && unit->file->reader->qualifies_names)
            qualify(source, function);
    }
    return (struct dwarf_scope){.name = function->name,
                                .file = function->file,
                                .line = function->line,
                                .may_lack_linkage_name = function->may_lack_linkage_name,
                                .caller = scope->caller,
                                .call_file = dwarf_unit_path(unit, scope->call_file),
                                .call_line = scope->call_line,
                                .call_discriminator = scope->call_discriminator};
}

struct copy {
    uint64_t declaration; /* Where its bytes are in memory, which is unique across files. */
    struct dwarf_copy found;
};

/* Appends its code to `ranges`, which may be NULL. Zeroed if the entries are damaged. */
static struct copy declared_copy(struct dwarf_unit *unit, const struct scope *scope,
                                 struct jbi_buffer *ranges)
{
    struct dwarf_unit *source = unit->split ? unit->split : unit;
    struct dwarf_entry entry;
    if (!entry_read_at(source, ROWS(unit->functions, struct scope_function)[scope->function].entry,
                       &entry))
        return (struct copy){0};
    if (ranges)
        entry_ranges(source, &entry, 1, ranges);
    const struct dwarf_unit *home = entry_declaration(source, &entry);
    if (!home)
        return (struct copy){0};
    return (struct copy){(uintptr_t)home->entries.data + entry.offset,
                         {.plain_name = entry_string(home, &entry, ATTRIBUTE_NAME)}};
}

static int by_address(const void *left, const void *right)
{
    const struct copy *a = left, *b = right;
    return rows_order(a->found.address, b->found.address);
}

static void read_copies(struct dwarf_unit *unit)
{
    unit->has_read_copies = true;
    struct jbi_buffer ranges = {0};
    for (size_t i = 0; i < ROW_COUNT(unit->scopes, struct scope); i++) {
        const struct scope *scope = &ROWS(unit->scopes, struct scope)[i];
        ranges.size = 0;
        struct copy copy = scope->caller ? (struct copy){0} : declared_copy(unit, scope, &ranges);
        if (copy.declaration && ranges.size) {
            copy.found.address = ROWS(ranges, struct ranked_range)->start;
            jbi_buffer_put(&unit->copies, &copy, sizeof copy);
        }
    }
    unit->file->reader->lacks_memory |= ranges.failed || unit->copies.failed;
    jbi_buffer_free(&ranges);

    /* Code that a linker folded is no one function's. */
    rows_sort(&unit->copies, sizeof(struct copy), by_address);
    struct copy *copies = ROWS(unit->copies, struct copy);
    for (size_t i = 1; i < ROW_COUNT(unit->copies, struct copy); i++)
        if (copies[i - 1].found.address == copies[i].found.address)
            copies[i - 1].found.plain_name = copies[i].found.plain_name = NULL;
    rows_sort(&unit->copies, sizeof(struct copy), rows_by_key);
}

struct dwarf_copy dwarf_unit_copy_of(struct dwarf_unit *unit, uint32_t number)
{
    if (!unit->has_read_copies)
        read_copies(unit);
    uint64_t declaration =
        declared_copy(unit, &ROWS(unit->scopes, struct scope)[number - 1], NULL).declaration;
    const struct copy *copy = rows_last_up_to(&unit->copies, sizeof *copy, declaration);
    return copy && copy->declaration == declaration ? copy->found : (struct dwarf_copy){0};
}

bool dwarf_copy_fits(struct dwarf_copy copy, const char *symbol)
{
    static const char unspelled[] = "operator"; /* A symbol has a code for each. */
    const char *word = copy.plain_name + (*copy.plain_name == '~');
    return strncmp(symbol, "_Z", 2) == 0 &&
           (strncmp(word, unspelled, sizeof unspelled - 1) == 0 ||
            memmem(symbol, strlen(symbol), word, strcspn(word, "<")));
}
