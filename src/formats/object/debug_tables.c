#include "formats/object/debug_tables.h"

#include "formats/object/rows.h"

#include <dwarf.h>
#include <search.h>
#include <stdio.h>

struct path {
    const char *given; /* libdw's string, which is one unit's. */
    char joined[];
};

static int by_given(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    return rows_order((uintptr_t)a->given, (uintptr_t)b->given);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
    return text && *text ? text : NULL;
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    bool is_there = dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0;
    return is_there && number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* libdw leaves a path relative to the directory of the compilation. */
static const char *full_path(struct debug_tables *tables, Dwarf_Die *unit, const char *given)
{
    if (!given || given[0] == '/')
        return given;
    struct path **known = tfind(&(struct path){given}, &tables->paths, by_given);
    if (known)
        return (*known)->joined;
    const char *directory = string_of(unit, DW_AT_comp_dir), *relative = given;
    while (relative[0] == '.' && relative[1] == '/')
        relative += 2;
    if (!directory || directory[0] != '/')
        return relative;
    size_t size = strlen(directory) + strlen(relative) + 2;
    if (!budget_take(&tables->budget, size))
        return relative;
    struct path *path = malloc(sizeof *path + size);
    if (path) {
        path->given = given;
        snprintf(path->joined, size, "%s/%s", directory, relative);
    }
    if (path && tsearch(path, &tables->paths, by_given))
        return path->joined;
    free(path);
    tables->lacks_memory = true;
    return NULL;
}

/* The attribute may be in another unit than the entry. dwarf_decl_file refuses DWARF 5's file 0. */
static const char *file_of(struct debug_tables *tables, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return full_path(tables, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

static const char *name_of(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_linkage_name);
    name = name ? name : string_of(die, DW_AT_MIPS_linkage_name);
    return name ? name : string_of(die, DW_AT_name);
}

/* Returns its number, or 0 if it has no code. */
static uint32_t add_scope(struct debug_tables *tables, Dwarf_Die *die, uint32_t caller)
{
    uint32_t number = (uint32_t)ROW_COUNT(tables->scopes, struct debug_scope) + 1;
    size_t size_before = tables->ranges.size;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         budget_take(&tables->budget, 1) && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start < end)
            ROW_PUSH(tables->ranges, struct debug_range, start, end, number);
    if (tables->ranges.size == size_before)
        return 0;
    ROW_PUSH(tables->scopes, struct debug_scope, .name = name_of(die),
             .file = file_of(tables, die, DW_AT_decl_file),
             .call_file = caller ? file_of(tables, die, DW_AT_call_file) : NULL,
             .line = number_of(die, DW_AT_decl_line),
             .call_line = caller ? number_of(die, DW_AT_call_line) : 0, .caller = caller);
    return number;
}

/* Returns the scope that the entry's children are in. */
static uint32_t visit(struct debug_tables *tables, Dwarf_Die *die, uint32_t scope)
{
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_subprogram)
        return add_scope(tables, die, 0);
    uint32_t call = tag == DW_TAG_inlined_subroutine && scope ? add_scope(tables, die, scope) : 0;
    return call ? call : scope;
}

/* Moves from an entry with no children to the next in the unit, and pops each list that ends on the
 * way. Asking libdw for a parent's sibling would read its children again, once for each level. */
static bool step_on(Dwarf_Die *die, struct jbi_buffer *parents, uint32_t *scope)
{
    Dwarf_Die next = {0};
    int rc = dwarf_siblingof(die, &next);
    if (rc == 0)
        *die = next;
    if (rc <= 0 || !next.addr)
        return rc == 0;
    Dwarf *dwarf = dwarf_cu_getdwarf(die->cu);
    for (uint8_t *at = next.addr; dwarf_die_addr_die(dwarf, at, &next) && next.cu == die->cu;
         at++) {
        if (*at) {
            *die = next;
            return true;
        }
        if (!parents->size)
            break;
        parents->size -= sizeof *scope;
        memcpy(scope, parents->data + parents->size, sizeof *scope);
    }
    return false;
}

static void add_scopes(struct debug_tables *tables, Dwarf_Die *unit)
{
    struct jbi_buffer parents = {0};
    uint32_t scope = 0;
    Dwarf_Die die, child;
    for (bool has_entry = dwarf_child(unit, &die) == 0;
         has_entry && !parents.failed && budget_take(&tables->budget, 1);) {
        uint32_t inner = visit(tables, &die, scope);
        if (dwarf_child(&die, &child) == 0) {
            ROW_PUSH(parents, uint32_t, scope);
            scope = inner;
            die = child;
        } else {
            has_entry = step_on(&die, &parents, &scope);
        }
    }
    tables->lacks_memory |= parents.failed;
    jbi_buffer_free(&parents);
}

static void add_rows(struct debug_tables *tables, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count;
    if (!tables->budget || dwarf_getsrclines(unit, &lines, &count) != 0 ||
        !budget_take(&tables->budget, count))
        return;
    const char *last_given = NULL, *file = NULL;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        int number;
        bool is_end;
        if (dwarf_lineaddr(line, &address) || dwarf_lineno(line, &number) ||
            dwarf_lineendsequence(line, &is_end))
            continue;
        const char *given = dwarf_linesrc(line, NULL, NULL);
        if (given != last_given)
            file = full_path(tables, unit, last_given = given);
        uint32_t order = is_end ? 0 : (uint32_t)ROW_COUNT(tables->rows, struct debug_row) + 1;
        ROW_PUSH(tables->rows, struct debug_row, address, file,
                 is_end || number < 0 ? 0 : (uint32_t)number, order);
    }
}

void debug_tables_add_unit(struct debug_tables *tables, Dwarf_Die *unit)
{
    add_scopes(tables, unit);
    add_rows(tables, unit);
}

static int by_start_then_scope(const void *left, const void *right)
{
    const struct debug_range *a = left, *b = right;
    return a->start != b->start ? rows_order(a->start, b->start) : rows_order(a->scope, b->scope);
}

static int by_address_then_order(const void *left, const void *right)
{
    const struct debug_row *a = left, *b = right;
    return a->address != b->address ? rows_order(a->address, b->address)
                                    : rows_order(a->order, b->order);
}

/* Gives what lies between `*at` and `limit` to the open ranges, the latest first. */
static void cover(struct debug_tables *tables, struct jbi_buffer *open, uint64_t *at,
                  uint64_t limit)
{
    while (open->size && *at < limit) {
        const struct debug_range *top = (struct debug_range *)(open->data + open->size) - 1;
        uint64_t end = top->end < limit ? top->end : limit;
        if (*at < end) {
            ROW_PUSH(tables->innermost, struct debug_range, *at, end, top->scope);
            *at = end;
        }
        if (top->end <= limit)
            open->size -= sizeof *top;
    }
    *at = limit;
}

bool debug_tables_finish(struct debug_tables *tables)
{
    rows_sort(&tables->ranges, sizeof(struct debug_range), by_start_then_scope);
    rows_sort(&tables->rows, sizeof(struct debug_row), by_address_then_order);
    const struct debug_range *ranges = ROWS(tables->ranges, struct debug_range);
    struct jbi_buffer open = {0};
    uint64_t at = 0;
    for (size_t i = 0; i < ROW_COUNT(tables->ranges, struct debug_range); i++) {
        cover(tables, &open, &at, ranges[i].start);
        jbi_buffer_put(&open, &ranges[i], sizeof *ranges);
    }
    cover(tables, &open, &at, UINT64_MAX);
    tables->lacks_memory |= open.failed || tables->scopes.failed || tables->ranges.failed ||
                            tables->rows.failed || tables->innermost.failed;
    jbi_buffer_free(&open);
    return !tables->lacks_memory;
}

void debug_tables_free(struct debug_tables *tables)
{
    jbi_buffer_free(&tables->scopes);
    jbi_buffer_free(&tables->ranges);
    jbi_buffer_free(&tables->rows);
    jbi_buffer_free(&tables->innermost);
    tdestroy(tables->paths, free);
}
