/* What was allocated, by type, by function and by path. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/calls/allocations.h"
#include "report/top_rows.h"

enum { ROWS_OF_EACH_TABLE = 10 };

struct allocation_page {
    const struct selection *selection;
    const struct report_options *options;
    enum grouping grouping;
    uint64_t whole; /* What shares are of. */
    allocation_list rows;
    size_t count;          /* Of the rows that there could have been. */
    struct call_tree tree; /* For paths. */
};

static void page_free(struct allocation_page *page)
{
    VEC_FREE(page->rows);
    call_tree_free(&page->tree);
}

static int by_self(const void *left, const void *right)
{
    const struct allocation_row *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    if (a->sums.avoided_count != b->sums.avoided_count)
        return COMPARE(b->sums.avoided_count, a->sums.avoided_count);
    return a->total != b->total
               ? COMPARE(b->total, a->total)
               : COMPARE(key_of_pair(a->place, a->type), key_of_pair(b->place, b->type));
}

static int by_total(const void *left, const void *right)
{
    const struct allocation_row *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : by_self(left, right);
}

static void choose_rows(struct allocation_page *page, size_t limit)
{
    const struct selection *selection = page->selection;
    page->rows = page->grouping == BY_TYPE   ? allocations_by_type(selection)
                 : page->grouping == BY_PATH ? allocations_by_path(selection, &page->tree)
                                             : allocations_by_function(selection);
    bool is_by_total = page->options->sort == SORT_BY_TOTAL;
    double min_total = page->options->min_percent * (double)page->whole / 100;
    size_t kept = 0;
    VEC_FOR (row, page->rows) {
        /* A person who asks who allocates does not want those who only call. */
        if (!row->sums.count && !row->sums.avoided_count && !is_by_total && !page->options->is_json)
            continue;
        page->count++;
        if ((double)row->total >= min_total)
            page->rows.items[kept++] = *row;
    }
    page->rows.count = kept;
    VEC_KEEP_TOP(page->rows, limit, is_by_total ? by_total : by_self);
}

static const char *type_of(const struct allocation_page *page, const struct allocation_row *row)
{
    return row->type == NO_ID ? "" : page->selection->profile->calls.types.items[row->type];
}

static struct function function_of(const struct allocation_page *page,
                                   const struct allocation_row *row)
{
    if (row->place == NO_ID)
        return (struct function){.name = OUTSIDE_ANY_CALL, .file = "", .library = ""};
    return page->selection->profile->functions.items[row->place];
}

static json_t *row_json(const struct allocation_page *page, const struct allocation_row *row)
{
    json_t *object = json_object();
    if (page->grouping == BY_PATH) {
        AUTO(vec) call_path path = call_path_of_node(&page->tree, row->place);
        json_put(object, "type", json_text(type_of(page, row)));
        json_put(object, "path", path_json(page->selection->profile, &path));
    } else if (page->grouping == BY_TYPE) {
        json_put(object, "name", json_text(type_of(page, row)));
        json_put(object, "main_function", json_text(function_of(page, row).name));
    } else {
        struct function function = function_of(page, row);
        bool has_bytes = page->selection->metric == METRIC_BYTES;
        put_function(object, "name", &function);
        json_put(object, "main_type", json_text(type_of(page, row)));
        json_put(object, has_bytes ? "total_bytes" : "total_allocations", json_count(row->total));
    }
    put_allocations(object, &row->sums);
    return object;
}

/* "Point", or "Point 75%" if it is not the only one. */
static void add_main_cell(struct table *table, const char *name, const struct allocation_row *row)
{
    AUTO(free)
    char *mix =
        xformat("%s %u%%", name,
                row->weight ? (unsigned)(100 * (double)row->most / (double)row->weight) : 0);
    table_add(table, STYLE_FAINT, row->most < row->weight ? mix : name);
}

/* Returns whether it showed recursion. */
static bool add_row(struct table *table, const struct allocation_page *page,
                    const struct allocation_row *row)
{
    const struct allocation_sums *sums = &row->sums;
    add_share_cell(table, STYLE_PLAIN, row->weight, page->whole);
    add_bytes_cell(table, sums->bytes);
    add_count_cell(table, sums->count);
    add_count_cell(table, sums->avoided_count);
    if (page->grouping == BY_PATH) {
        AUTO(vec) call_path path = call_path_of_node(&page->tree, row->place);
        AUTO(free) char *text = path_text(page->selection->profile, &path, page->options->depth);
        table_add(table, STYLE_PLAIN, type_of(page, row));
        table_add(table, STYLE_PLAIN, text);
        return call_path_is_recursive(&path);
    }
    struct function function = function_of(page, row);
    if (page->grouping == BY_TYPE) {
        table_add(table, STYLE_PLAIN, type_of(page, row));
        add_bytes_cell(table, sums->count ? (sums->bytes + sums->count / 2) / sums->count : 0);
        AUTO(free) char *title = function_title(&function);
        add_main_cell(table, title, row);
        add_share_cell(table, STYLE_GREEN, sums->compiled_count, sums->count);
        add_share_cell(table, STYLE_YELLOW, sums->specialized_count, sums->count);
    } else {
        add_share_cell(table, STYLE_PLAIN, row->total, page->whole);
        table_add(table, STYLE_PLAIN, function.name);
        add_main_cell(table, type_of(page, row), row);
        add_place_cell(table, &function);
    }
    return false;
}

/* clang-format off */
#define AMOUNT_COLUMNS(share)                                                                      \
    {share, COLUMN_NUMBER, false}, {"Bytes", COLUMN_NUMBER, false},                                \
    {"Objects", COLUMN_NUMBER, false}, {"Avoided", COLUMN_NUMBER, false}
/* clang-format on */

static void print_table(const struct allocation_page *page, const struct terminal *out)
{
    static const struct column by_type[] = {
        AMOUNT_COLUMNS("Share"),           {"Type", COLUMN_NAME, false},
        {"Each", COLUMN_NUMBER, true},     {"Mostly in", COLUMN_NAME, true},
        {"Compiled", COLUMN_NUMBER, true}, {"Specialized", COLUMN_NUMBER, true},
    };
    static const struct column by_function[] = {
        AMOUNT_COLUMNS("Self"),           {"Total", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false}, {"Mostly", COLUMN_NAME, true},
        {"Place", COLUMN_PATH, false},
    };
    static const struct column by_path[] = {
        AMOUNT_COLUMNS("Share"), {"Type", COLUMN_NAME, false}, {"Path", COLUMN_PROSE, false}};
    CLEANUP(table_free)
    struct table table = page->grouping == BY_TYPE   ? TABLE_OF(by_type)
                         : page->grouping == BY_PATH ? TABLE_OF(by_path)
                                                     : TABLE_OF(by_function);
    bool has_recursion = false;
    VEC_FOR (row, page->rows)
        has_recursion |= add_row(&table, page, row);
    table_print(&table, out);
    if (has_recursion) {
        fputc('\n', out->stream);
        print_recursion_legend(out);
    }
    print_rows_left_out(out, page->rows.count, page->count, grouping_names[page->grouping]);
}

static void print_json(const struct allocation_page *page, const struct terminal *out)
{
    struct figure view = figure_of("allocations_by_%s", grouping_names[page->grouping]);
    struct json_rows json =
        view_begin_json(page->selection, view.text, page->count - page->rows.count, out);
    VEC_FOR (row, page->rows)
        json_rows_add(&json, row_json(page, row));
    json_rows_end(&json);
}

struct error *view_allocations(const struct selection *selection,
                               const struct report_options *options, const struct terminal *out)
{
    struct call_summary summary = call_summary_of(selection);
    const struct allocation_sums *all = &summary.allocated;
    if (!all->count && !all->avoided_count)
        return error_suggest(error_new("no allocations were counted"),
                             "a VM reports them with jb_count_allocation");
    if (!options->is_json) {
        print_command(out, selection->profile);
        view_print_calls_summary(selection, &summary, out);
    }
    const enum grouping groupings[] = {options->has_grouping ? options->grouping : BY_TYPE,
                                       BY_FUNCTION, BY_PATH};
    bool shows_all = !options->has_grouping && !options->is_json;
    size_t limit = shows_all && options->limit == DEFAULT_LIMIT
                       ? ROWS_OF_EACH_TABLE
                       : rows_to_show(options->limit, options->is_json);
    for (size_t i = 0; i < (shows_all ? COUNT_OF(groupings) : 1); i++) {
        CLEANUP(page_free)
        struct allocation_page page = {selection, options, groupings[i],
                                       .whole = selection->metric == METRIC_BYTES ? all->bytes
                                                                                  : all->count};
        choose_rows(&page, limit);
        fputs(i ? "\n" : "", out->stream);
        (options->is_json ? print_json : print_table)(&page, out);
    }
    return NULL;
}
