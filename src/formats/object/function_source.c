#include "formats/object/function_source.h"

#include "formats/dwarf/rows.h"

/* Numbers the call, and those around it that have no number yet, outermost first. */
static uint32_t inline_of(struct function_source *source, struct debug_tables *tables,
                          uint32_t scope)
{
    uint32_t *numbers = source->inline_of_scope;
    size_t count = 0, known = ROW_COUNT(source->inlines, struct jb_inline);
    for (uint32_t at = scope; at && !numbers[at] && (at = debug_tables_scope(tables, at)->caller);)
        count++;
    if (!count)
        return numbers[scope];
    if (!budget_take(&tables->budget, count))
        return 0;
    uint32_t *scopes = jbi_buffer_extend(&source->scopes, count * sizeof *scopes);
    struct jb_inline *calls =
        scopes ? jbi_buffer_extend(&source->inlines, count * sizeof *calls) : NULL;
    if (!calls)
        return 0;
    for (uint32_t at = scope, i = (uint32_t)count; i-- > 0;) {
        const struct dwarf_scope *call = debug_tables_scope(tables, at);
        calls[i] =
            (struct jb_inline){call->name ? call->name : "?", call->file, call->line,
                               i ? (uint32_t)known + i : numbers[call->caller], call->call_line};
        numbers[at] = (uint32_t)known + i + 1;
        scopes[i] = at;
        at = call->caller;
    }
    return numbers[scope];
}

static void add_line(struct function_source *source, struct jb_line line)
{
    size_t count = ROW_COUNT(source->lines, struct jb_line);
    struct jb_line last =
        count ? ROWS(source->lines, struct jb_line)[count - 1] : (struct jb_line){0};
    if (line.line != last.line || line.file != last.file || line.inlined != last.inlined)
        jbi_buffer_put(&source->lines, &line, sizeof line);
}

/* Makes an entry wherever the line or the scope changes. A row that starts before the function
 * describes a neighbour. Returns the scope at the function's start. */
static uint32_t add_lines(struct function_source *source, struct debug_tables *tables,
                          uint64_t start, uint64_t end)
{
    const struct debug_row *rows = ROWS(tables->rows, struct debug_row);
    const struct boundary *ranges = ROWS(tables->innermost, struct boundary);
    size_t row_count = ROW_COUNT(tables->rows, *rows),
           range_count = ROW_COUNT(tables->innermost, *ranges);
    size_t row = rows_search(&tables->rows, sizeof *rows, start);
    size_t range = rows_search(&tables->innermost, sizeof *ranges, start);
    struct debug_row current = {0};
    uint32_t scope = 0, first_scope = 0;
    for (uint64_t at = start, next; at < end; at = next) {
        while (row < row_count && rows[row].address <= at)
            current = rows[row++];
        while (range < range_count && ranges[range].start <= at)
            scope = ranges[range++].rank;
        if (at == start)
            first_scope = scope;
        add_line(source, (struct jb_line){(uint32_t)(at - start), current.line,
                                          current.line ? current.file : NULL,
                                          inline_of(source, tables, scope)});
        next = range == range_count ? end : ranges[range].start;
        if (row < row_count && rows[row].address < next)
            next = rows[row].address;
    }
    return first_scope;
}

static void find_definition(const struct debug_tables *tables, uint32_t scope,
                            struct jb_code_opts *opts)
{
    const struct dwarf_scope *function = scope ? debug_tables_scope(tables, scope) : NULL;
    while (function && function->caller && tables->budget)
        function = debug_tables_scope(tables, function->caller);
    if (function && !function->caller && function->file) {
        opts->file = function->file;
        opts->line = function->line;
        return;
    }
    /* With line tables only, a function has no entry, or one with just its name. */
    for (size_t i = 0; i < opts->line_count && !opts->line; i++) {
        if (!opts->lines[i].inlined) {
            opts->file = opts->lines[i].file;
            opts->line = opts->lines[i].line;
        }
    }
}

bool function_source_fill(struct function_source *source, struct debug_tables *tables,
                          struct object_function *function)
{
    size_t scope_count = ROW_COUNT(tables->scopes, struct dwarf_scope);
    if (!source->inline_of_scope &&
        !(source->inline_of_scope = calloc(scope_count + 1, sizeof(uint32_t))))
        return false;
    for (size_t i = 0; i < ROW_COUNT(source->scopes, uint32_t); i++)
        source->inline_of_scope[ROWS(source->scopes, uint32_t)[i]] = 0;
    source->lines.size = source->inlines.size = source->scopes.size = 0;
    if (!tables->budget)
        return true;
    uint32_t scope =
        add_lines(source, tables, function->address, function->address + function->size);
    struct jb_code_opts *opts = &function->opts;
    /* Without its inlined calls, a line would seem to be the function's own. */
    if (tables->budget) {
        opts->lines = ROWS(source->lines, struct jb_line);
        opts->line_count = ROW_COUNT(source->lines, struct jb_line);
        opts->inlines = ROWS(source->inlines, struct jb_inline);
        opts->inline_count = ROW_COUNT(source->inlines, struct jb_inline);
        find_definition(tables, scope, opts);
    }
    return !source->lines.failed && !source->inlines.failed && !source->scopes.failed;
}

void function_source_free(struct function_source *source)
{
    jbi_buffer_free(&source->lines);
    jbi_buffer_free(&source->inlines);
    jbi_buffer_free(&source->scopes);
    free(source->inline_of_scope);
}
