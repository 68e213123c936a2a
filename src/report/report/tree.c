/* The call tree, and the tree of a function's callers. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/top_rows.h"

enum {
    MIN_PERCENT_FOR_A_PERSON = 2,
    /* Further up, every branch repeats the same way to the root. */
    CALLER_LEVELS_FOR_A_PERSON = 5,
    /* A long chain of frames that only pass their time on keeps its ends. */
    CHAIN_END = 12,
    SHORTEST_OMISSION = 8,
    DEEPEST_INDENT = 24,
};

struct tree_page {
    const struct selection *selection;
    const struct call_tree *tree;
    struct table *table;
    bool has_unicode;
    VEC(bool) branches;     /* For each open branch, whether another follows it. */
    VEC(size_t) open_count; /* For each depth, how many branches are open there. */
    text_buffer lead;
};

static bool has_siblings(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *nodes = tree->nodes.items;
    return nodes[node].next_sibling || nodes[nodes[node].parent].first_child != node;
}

/* An only child stands right below its parent, so that a chain of calls takes no width. */
static const char *draw_lead(struct tree_page *page, uint32_t at)
{
    static const char *const pieces[2][2][2] = {
        {{"  ", "| "}, {"`-", "+-"}},
        {{"  ", "│ "}, {"└─", "├─"}},
    };
    const struct call_node *node = &page->tree->nodes.items[at];
    bool is_branch = has_siblings(page->tree, at);
    VEC_GROW_TO(page->open_count, node->depth + 1);
    page->branches.count = page->open_count.items[node->depth - 1];
    if (is_branch)
        VEC_PUSH(page->branches, node->next_sibling != CALL_TREE_TOP);
    size_t count = page->open_count.items[node->depth] = page->branches.count;

    page->lead.count = 0;
    size_t first = count - MIN(count, DEEPEST_INDENT);
    if (first) {
        AUTO(free) char *hidden = xformat("+%zu ", first);
        text_append(&page->lead, span_of(hidden));
    }
    for (size_t i = first; i < count; i++) {
        bool starts_here = is_branch && i + 1 == count;
        text_append(&page->lead,
                    span_of(pieces[page->has_unicode][starts_here][page->branches.items[i]]));
    }
    return text_end(&page->lead);
}

static void add_node(struct tree_page *page, const struct call_node *node, const char *lead)
{
    struct function function = call_label_function(page->selection->profile, node->label);
    AUTO(free) char *name = xformat("%s%s", function.name, node->is_recursive ? " *" : "");
    add_percent_cell(page->table, page->selection, node->total);
    add_amount_cell(page->table, page->selection,
                    page->selection->metric == METRIC_CALLS ? 0 : node->total);
    add_percent_cell(page->table, page->selection, node->self);
    add_count_cell(page->table, node->calls);
    table_add_after(page->table, lead, STYLE_PLAIN, name);
    add_place_cell(page->table, &function);
}

static void add_omission(struct tree_page *page, size_t count, const char *lead)
{
    AUTO(free) char *text = xformat("... %s", figure_counted(count, "frame").text);
    for (size_t i = 0; i < page->table->column_count; i++) {
        bool is_name = page->table->columns[i].kind == COLUMN_NAME;
        table_add_after(page->table, is_name ? lead : "", STYLE_FAINT, is_name ? text : "");
    }
}

/* How many nodes from `at` down each hand nearly all their samples to an only child. */
static size_t chain_length(const struct call_tree *tree, uint32_t at, uint64_t min_total)
{
    const struct call_node *nodes = tree->nodes.items;
    size_t length = 0;
    for (uint32_t child; (child = nodes[at].first_child) && !nodes[child].next_sibling &&
                         nodes[at].total - nodes[child].total < min_total;
         at = child)
        length++;
    return length;
}

/* Chains are shortened unless `min_total` is 0. */
static void add_rows(struct tree_page *page, uint64_t min_total)
{
    size_t chain = 0, place = 0;
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(page->tree, at)); place++) {
        if (place >= chain) {
            chain = chain_length(page->tree, at, min_total);
            place = 0;
        }
        const char *lead = draw_lead(page, at);
        if (chain < 2 * CHAIN_END + SHORTEST_OMISSION || place < CHAIN_END ||
            place + CHAIN_END >= chain)
            add_node(page, &page->tree->nodes.items[at], lead);
        else if (place == CHAIN_END)
            add_omission(page, chain - CHAIN_END - place, lead);
    }
}

static bool shows_recursion(const struct call_tree *tree)
{
    uint32_t at = CALL_TREE_TOP;
    while ((at = call_tree_next(tree, at)) && !tree->nodes.items[at].is_recursive)
        continue;
    return at != CALL_TREE_TOP;
}

static void print_text(const struct selection *selection, const struct call_tree *tree,
                       bool is_upwards, uint64_t chain_min_total, const struct terminal *out)
{
    const struct column columns[] = {
        {"Total", COLUMN_NUMBER, false},
        {amount_title(selection), COLUMN_NUMBER, true},
        {"Self", COLUMN_NUMBER, false},
        {"Calls", COLUMN_NUMBER, false},
        {is_upwards ? "Function and its callers" : "Function", COLUMN_NAME, false},
        {"Place", COLUMN_PATH, false},
    };
    TABLE(table, columns);
    struct tree_page page = {selection, tree, &table, .has_unicode = out->has_unicode};
    add_rows(&page, chain_min_total);
    VEC_FREE(page.branches);
    VEC_FREE(page.open_count);
    VEC_FREE(page.lead);
    view_print_header(selection, out);
    table_print(&table, out);
}

static void print_json(const struct selection *selection, const struct call_tree *tree,
                       struct json_rows rows)
{
    AUTO(vec) VEC(size_t) id_at_depth = {0};
    size_t id = 0;
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(tree, at)); id++) {
        const struct call_node *node = &tree->nodes.items[at];
        struct function function = call_label_function(selection->profile, node->label);
        VEC_GROW_TO(id_at_depth, node->depth + 1);
        id_at_depth.items[node->depth] = id;
        json_t *object = json_object();
        json_put(object, "id", json_count(id));
        json_put(object, "parent",
                 json_count_if(node->depth > 1, id_at_depth.items[node->depth - 1]));
        json_put(object, "depth", json_count(node->depth - 1));
        put_function(object, "name", &function);
        json_put(object, "is_recursive", json_boolean(node->is_recursive));
        put_calls(object, selection, node->calls);
        put_samples(object, selection, node->self, node->total);
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

/* How much of the tree is at or under a target. */
static uint64_t total_of_targets(const struct call_tree *tree, const bool *is_target)
{
    AUTO(free) bool *is_inside = xcalloc(tree->nodes.count, sizeof(bool));
    uint64_t samples = 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        is_inside[i] = is_inside[node->parent] || is_target[node->label];
        samples += is_inside[i] ? node->self : 0;
    }
    return samples;
}

/* Folding leaves nodes with no samples behind. */
static size_t count_rows(const struct call_tree *tree, struct call_tree_bounds bounds)
{
    size_t count = 0;
    for (size_t i = 1; i < tree->nodes.count; i++)
        count += tree->nodes.items[i].total || bounds.wants_empty;
    return count;
}

static void print_footer(const struct call_tree *tree, double min_percent,
                         struct call_tree_bounds bounds, size_t shown, const struct terminal *out)
{
    bool hides_small = false, hides_deep = false;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        bool counts = node->total || bounds.wants_empty;
        hides_small |= counts && node->total < bounds.min_total;
        hides_deep |= counts && bounds.max_depth && node->depth > bounds.max_depth;
    }
    bool has_recursion = shows_recursion(tree);
    if (has_recursion || hides_small || hides_deep)
        fputc('\n', out->stream);
    if (has_recursion)
        print_recursion_legend(out);
    if (hides_small)
        terminal_paragraph(
            out, STYLE_FAINT, 0,
            "Small branches are left out; --min-percent %.1g or --limit all shows more.",
            min_percent / 10);
    if (hides_deep)
        terminal_paragraph(out, STYLE_FAINT, 0,
                           "Only %s shown; --depth N or --depth all shows more.",
                           figure_counted(bounds.max_depth, "level").text);
    if (!hides_small && !hides_deep)
        print_rows_left_out(out, shown, count_rows(tree, bounds), "row");
}

struct error *view_tree(const struct selection *selection, const struct report_options *options,
                        const struct terminal *out)
{
    bool is_for_a_person = !options->is_json && options->limit == DEFAULT_LIMIT;
    bool prunes_by_default = is_for_a_person && options->min_percent < 0;
    double min_percent = prunes_by_default ? MIN_PERCENT_FOR_A_PERSON : options->min_percent;
    /* What is small depends on how much was asked about. */
    uint64_t scale = selection->count;

    CLEANUP(call_tree_free) struct call_tree tree = call_tree_with_calls(selection);
    size_t label_count = call_label_count(selection->profile);
    AUTO(free) bool *is_target = NULL;
    if (options->callers_of) {
        TRY(find_targets(selection, &tree, options->callers_of, &is_target));
        scale = total_of_targets(&tree, is_target);
    }
    if (prunes_by_default && selection->base_count)
        min_percent *= (double)scale / (double)selection->base_count;
    struct call_tree_bounds bounds = {samples_in_percent(selection, min_percent), options->depth,
                                      is_of_calls(selection)};
    if (options->callers_of && is_for_a_person && options->depth == DEFAULT_LIMIT)
        bounds.max_depth = CALLER_LEVELS_FOR_A_PERSON;
    if (options->callers_of) {
        CLEANUP(call_tree_free) struct call_tree calls = tree;
        tree = call_tree_callers(&calls, is_target, label_count, bounds);
    }

    size_t shown = call_tree_arrange(&tree, bounds, rows_to_show(options->limit, true));
    if (options->is_json) {
        print_json(selection, &tree,
                   view_begin_json(selection, options->callers_of ? "callers" : "tree",
                                   count_rows(&tree, bounds) - shown, out));
        return NULL;
    }
    print_text(selection, &tree, options->callers_of,
               is_for_a_person ? MAX(bounds.min_total, 1) : 0, out);
    print_footer(&tree, min_percent, bounds, shown, out);
    return NULL;
}
