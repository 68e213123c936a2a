/* Whole call paths: those that lead to a function, or those with the most of their own. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/top_rows.h"

static int by_total(const void *left, const void *right)
{
    const struct tree_call *a = left, *b = right;
    return a->total != b->total   ? COMPARE(b->total, a->total)
           : a->calls != b->calls ? COMPARE(b->calls, a->calls)
                                  : COMPARE(a->node, b->node);
}

static int by_self(const void *left, const void *right)
{
    const struct tree_call *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : by_total(left, right);
}

static int by_calls(const void *left, const void *right)
{
    const struct tree_call *a = left, *b = right;
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : by_total(left, right);
}

/* Keeps the rows to show, in order, and returns how many there could have been. */
static size_t choose_rows(tree_call_list *rows, const struct selection *selection,
                          const struct report_options *options)
{
    uint64_t min_total = samples_in_percent(selection, options->min_percent);
    bool is_by_total = options->paths_to || options->sort == SORT_BY_TOTAL;
    size_t count = 0, kept = 0;
    VEC_FOR (row, *rows) {
        if (!(is_by_total ? row->total : row->self) && !(row->calls && is_of_calls(selection)))
            continue;
        count++;
        if (row->total >= min_total)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    VEC_KEEP_TOP(*rows, rows_to_show(options->limit, options->is_json),
                 options->sort == SORT_BY_CALLS ? by_calls
                 : is_by_total                  ? by_total
                                                : by_self);
    return count;
}

static void print_json(const struct selection *selection, const struct call_tree *tree,
                       const tree_call_list *rows, struct json_rows json)
{
    VEC_FOR (row, *rows) {
        AUTO(vec) call_path path = call_path_of_node(tree, row->node);
        struct function function =
            call_label_function(selection->profile, tree->nodes.items[row->node].label);
        json_t *object = json_object();
        put_function(object, "name", &function);
        put_calls(object, selection, row->calls);
        put_samples(object, selection, row->self, row->total);
        json_put(object, "path", path_json(selection->profile, &path));
        json_rows_add(&json, object);
    }
    json_rows_end(&json);
}

static void print_text(const struct selection *selection, const struct call_tree *tree,
                       const tree_call_list *rows, const struct report_options *options,
                       const struct terminal *out)
{
    const struct column columns[] = {
        {options->paths_to ? "Total" : "Self", COLUMN_NUMBER, false},
        {amount_title(selection), COLUMN_NUMBER, false},
        {options->paths_to ? "Self" : "Total", COLUMN_NUMBER, true},
        {"Calls", COLUMN_NUMBER, false},
        {"Path", COLUMN_PROSE, false},
    };
    TABLE(table, columns);
    bool has_recursion = false, is_by_calls = selection->metric == METRIC_CALLS;
    VEC_FOR (row, *rows) {
        AUTO(vec) call_path path = call_path_of_node(tree, row->node);
        AUTO(free) char *text = path_text(selection->profile, &path, options->depth);
        uint64_t first = options->paths_to ? row->total : row->self;
        uint64_t second = options->paths_to ? row->self : row->total;
        add_percent_cell(&table, selection, first);
        add_amount_cell(&table, selection, is_by_calls ? 0 : first);
        add_percent_cell(&table, selection, is_by_calls && options->paths_to ? 0 : second);
        add_count_cell(&table, row->calls);
        table_add(&table, STYLE_PLAIN, text);
        has_recursion |= call_path_is_recursive(&path);
    }
    view_print_header(selection, out);
    table_print(&table, out);
    if (has_recursion) {
        fputc('\n', out->stream);
        print_recursion_legend(out);
    }
}

struct error *view_paths(const struct selection *selection, const struct report_options *options,
                         const struct terminal *out)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_with_calls(selection);
    AUTO(free) bool *is_target = NULL;
    if (options->paths_to)
        TRY(find_targets(selection, &tree, options->paths_to, &is_target));
    AUTO(vec)
    tree_call_list rows =
        is_target ? call_tree_calls_of(&tree, is_target, call_label_count(selection->profile))
                  : all_paths_of(&tree);
    size_t count = choose_rows(&rows, selection, options);
    if (options->is_json) {
        print_json(
            selection, &tree, &rows,
            view_begin_json(selection, is_target ? "paths" : "path", count - rows.count, out));
        return NULL;
    }
    print_text(selection, &tree, &rows, options, out);
    print_rows_left_out(out, rows.count, count, "path");
    return NULL;
}
