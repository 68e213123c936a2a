#include "report/table.h"

#include "base/text.h"
#include "report/shorten.h"

enum {
    GAP = 2,
    COMFORTABLE_NAME = 28,
    COMFORTABLE_PATH = 16,
    NARROWEST_NAME = 16,
    NARROWEST_PATH = 10,
    NARROWEST_PROSE = 28,
    /* In a file, a longer cell sticks out instead of widening every row. */
    WIDEST_PADDING = 72,
};

static const char *store(struct table *table, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    return arena_string(&table->storage, printable, strlen(printable));
}

void table_add_after(struct table *table, const char *lead, enum style style, const char *text)
{
    VEC_PUSH(table->cells,
             (struct cell){*lead ? store(table, lead) : "", store(table, text), style});
}

void table_add(struct table *table, enum style style, const char *text)
{
    table_add_after(table, "", style, text);
}

void table_free(struct table *table)
{
    VEC_FREE(table->cells);
    arena_free(&table->storage);
}

/* A width of 0 hides a column. */
static size_t *measure(const struct table *table)
{
    size_t *widths = xcalloc(table->column_count, sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++) {
        const struct cell *cell = &table->cells.items[i];
        size_t column = i % table->column_count;
        size_t width = text_width(cell->lead) + text_width(cell->text);
        widths[column] = MAX(widths[column], width);
    }
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = widths[i] ? MAX(widths[i], strlen(table->columns[i].title)) : 0;
    return widths;
}

static size_t capped(enum column_kind kind, size_t width, size_t name_cap, size_t path_cap)
{
    if (kind == COLUMN_PROSE)
        return MIN(width, NARROWEST_PROSE);
    return MIN(width, kind == COLUMN_NAME ? name_cap : kind == COLUMN_PATH ? path_cap : SIZE_MAX);
}

static size_t line_width(const struct table *table, const size_t *widths, size_t name_cap,
                         size_t path_cap)
{
    size_t sum = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i])
            sum += (sum ? GAP : 0) + capped(table->columns[i].kind, widths[i], name_cap, path_cap);
    }
    return sum;
}

static void fit(const struct table *table, size_t *widths, size_t available)
{
    const struct column *columns = table->columns;
    for (size_t i = table->column_count; i--;) {
        if (columns[i].is_extra &&
            line_width(table, widths, COMFORTABLE_NAME, COMFORTABLE_PATH) > available)
            widths[i] = 0;
    }
    for (size_t i = table->column_count; i--;) {
        if (columns[i].kind != COLUMN_NAME && columns[i].kind != COLUMN_PROSE &&
            line_width(table, widths, NARROWEST_NAME, NARROWEST_PATH) > available)
            widths[i] = 0;
    }
    size_t name_cap = available, path_cap = available;
    while (name_cap > 1 && line_width(table, widths, name_cap, path_cap) > available) {
        if (path_cap > NARROWEST_PATH && path_cap * COMFORTABLE_NAME > name_cap * COMFORTABLE_PATH)
            path_cap--;
        else
            name_cap--;
    }
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = capped(columns[i].kind, widths[i], name_cap, path_cap);
}

/* Also narrows each column to what is left in it. */
static void shorten_cells(struct table *table, size_t *widths, const char *ellipsis)
{
    for (size_t i = 0; i < table->cells.count; i++) {
        struct cell *cell = &table->cells.items[i];
        size_t column = i % table->column_count, width = widths[column];
        if (!width || table->columns[column].kind == COLUMN_PROSE ||
            text_width(cell->lead) + text_width(cell->text) <= width)
            continue;
        cell->lead = text_tail(cell->lead, width / 2);
        width -= text_width(cell->lead);
        AUTO(free)
        char *text = table->columns[column].kind == COLUMN_PATH
                         ? shorten_path(cell->text, width, ellipsis)
                         : shorten_name(cell->text, width, ellipsis);
        cell->text = store(table, text);
    }
    AUTO(free) size_t *needed = measure(table);
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = MIN(widths[i], needed[i]);
}

/* `owed` is the padding not written yet, so that no line ends in spaces. */
static void print_cell(const struct terminal *out, enum column_kind kind, size_t width,
                       struct cell cell, size_t *owed)
{
    size_t used = text_width(cell.lead) + text_width(cell.text), padding = width - MIN(width, used);
    if (kind == COLUMN_NUMBER) {
        *owed += padding;
        padding = 0;
    }
    if (*cell.lead || *cell.text) {
        fprintf(out->stream, "%*s", (int)*owed, "");
        terminal_put(out, STYLE_FAINT, cell.lead);
        terminal_put(out, cell.style, cell.text);
        *owed = 0;
    }
    *owed += padding + GAP;
}

/* With no cells, prints the titles. */
static void print_row(const struct table *table, const struct terminal *out, const size_t *widths,
                      const struct cell *cells)
{
    size_t owed = 0, indent = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!widths[i])
            continue;
        if (cells && column->kind == COLUMN_PROSE) {
            fprintf(out->stream, "%*s", (int)owed, "");
            terminal_paragraph(out, cells[i].style, indent, "%s", cells[i].text);
            return;
        }
        indent += widths[i] + GAP;
        AUTO(free) char *title = cells ? NULL : xformat("%.*s", (int)widths[i], column->title);
        print_cell(out, column->kind, widths[i],
                   cells ? cells[i] : (struct cell){"", title, STYLE_BOLD}, &owed);
    }
    fputc('\n', out->stream);
}

void table_print(struct table *table, const struct terminal *out)
{
    if (!table->cells.count)
        return;
    AUTO(free) size_t *widths = measure(table);
    if (out->width) {
        fit(table, widths, out->width);
        shorten_cells(table, widths, terminal_ellipsis(out));
    }
    for (size_t i = 0; i < table->column_count && !out->width; i++)
        widths[i] = MIN(widths[i], WIDEST_PADDING);
    print_row(table, out, widths, NULL);
    for (size_t i = 0; i < table->cells.count; i += table->column_count)
        print_row(table, out, widths, &table->cells.items[i]);
}
