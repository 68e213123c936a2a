#include "formats/object/function_bounds.h"

#include "formats/dwarf/rows.h"

/* Of those at one address, the first that has a name gives it, and the same for the size. */
enum evidence { EXPORTED_SYMBOL, LOCAL_SYMBOL, DEBUG_ENTRY, LABEL, FRAME_ENTRY };

struct candidate {
    uint64_t start, size;
    const char *name;
    enum evidence evidence;
    uint32_t order;
};

static void add(struct jbi_buffer *candidates, uint64_t start, uint64_t size, const char *name,
                enum evidence evidence)
{
    uint32_t order = (uint32_t)ROW_COUNT(*candidates, struct candidate);
    ROW_PUSH(*candidates, struct candidate, start, size, name, evidence, order);
}

static void add_symbols(struct jbi_buffer *candidates, const struct placed_image *image)
{
    for (size_t i = 1; i < image->symbol_count; i++) {
        GElf_Sym symbol;
        const struct placed_section *section = placed_image_symbol(image, i, &symbol);
        if (!section || !section->is_code || symbol.st_value - section->address >= section->size)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(image->elf, image->symbol_names, symbol.st_name);
        if (!name || !*name || (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
            continue;
        /* These mark a place for the assembler or the linker. */
        if (type == STT_NOTYPE && (name[0] == '$' || strncmp(name, ".L", 2) == 0))
            continue;
        enum evidence evidence = type == STT_NOTYPE && !symbol.st_size ? LABEL : LOCAL_SYMBOL;
        add(candidates, symbol.st_value, symbol.st_size, name,
            GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? evidence : EXPORTED_SYMBOL);
    }
}

static int by_start_then_evidence(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->start != b->start)
        return rows_order(a->start, b->start);
    return a->evidence != b->evidence ? rows_order(a->evidence, b->evidence)
                                      : rows_order(a->order, b->order);
}

/* Takes the function that starts at `*next`, and the candidates that lie inside it. */
static struct function_bounds take_function(const struct candidate *candidates, size_t count,
                                            size_t *next, uint64_t limit)
{
    struct function_bounds function = {candidates[*next].start, limit, NULL};
    const struct candidate *sized = NULL;
    for (; *next < count && candidates[*next].start == function.start; ++*next) {
        function.name = function.name ? function.name : candidates[*next].name;
        sized = sized || !candidates[*next].size ? sized : &candidates[*next];
    }
    if (sized && sized->size < limit - function.start)
        function.end = function.start + sized->size;
    /* Only a symbol's own size holds against another symbol. */
    for (; *next < count && candidates[*next].start < function.end; ++*next) {
        if (!sized ||
            (sized->evidence > LOCAL_SYMBOL && candidates[*next].evidence <= LOCAL_SYMBOL)) {
            function.end = candidates[*next].start;
            break;
        }
    }
    return function;
}

/* What nothing describes is code with no name, unless it only aligns the next function. */
static void add_gap(struct jbi_buffer *functions, const struct placed_section *section,
                    uint64_t start, uint64_t end)
{
    bool is_padding = start != section->address && end - start < section->alignment &&
                      end != section->address + section->size;
    if (start < end && !is_padding)
        ROW_PUSH(*functions, struct function_bounds, start, end, NULL);
}

static void divide_section(const struct placed_section *section, const struct jbi_buffer *all,
                           struct jbi_buffer *functions)
{
    const struct candidate *candidates = ROWS(*all, struct candidate);
    size_t count = ROW_COUNT(*all, *candidates);
    uint64_t at = section->address, end = at + section->size;
    for (size_t next = rows_search(all, sizeof *candidates, at);
         next < count && candidates[next].start < end;) {
        struct function_bounds function = take_function(candidates, count, &next, end);
        add_gap(functions, section, at, function.start);
        jbi_buffer_put(functions, &function, sizeof function);
        at = function.end;
    }
    add_gap(functions, section, at, end);
}

static bool divide_sections(const struct placed_image *image, const struct jbi_buffer *candidates,
                            struct jbi_buffer *functions)
{
    struct jbi_buffer code = {0};
    for (size_t i = 0; i < image->section_count; i++)
        if (image->sections[i].is_code && image->sections[i].size)
            jbi_buffer_put(&code, &image->sections[i], sizeof *image->sections);
    rows_sort(&code, sizeof *image->sections, rows_by_key);
    uint64_t end = 0;
    for (size_t i = 0; i < ROW_COUNT(code, struct placed_section); i++) {
        const struct placed_section *section = &ROWS(code, struct placed_section)[i];
        if (section->address >= end) {
            divide_section(section, candidates, functions);
            end = section->address + section->size;
        }
    }
    bool is_whole = !code.failed;
    jbi_buffer_free(&code);
    return is_whole;
}

bool function_bounds_find(const struct placed_image *image, const struct debug_tables *tables,
                          const struct function_rules *rules, struct jbi_buffer *functions)
{
    struct jbi_buffer candidates = {0};
    add_symbols(&candidates, image);
    for (size_t i = 0; i < ROW_COUNT(tables->ranges, struct ranked_range); i++) {
        const struct ranked_range *range = &ROWS(tables->ranges, struct ranked_range)[i];
        const struct dwarf_scope *scope = debug_tables_scope(tables, range->rank);
        if (!scope->caller)
            add(&candidates, range->start, range->end - range->start, scope->name, DEBUG_ENTRY);
    }
    for (size_t i = 0; i < ROW_COUNT(rules->entries, struct frame_entry); i++) {
        const struct frame_entry *entry = &ROWS(rules->entries, struct frame_entry)[i];
        add(&candidates, entry->start, entry->end - entry->start, NULL, FRAME_ENTRY);
    }
    rows_sort(&candidates, sizeof(struct candidate), by_start_then_evidence);
    bool is_whole = !candidates.failed && divide_sections(image, &candidates, functions);
    jbi_buffer_free(&candidates);
    return is_whole && !functions->failed;
}
