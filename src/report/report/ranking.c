/* The flat views: one row for each function, body, thread, process, tier or library. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/top_rows.h"

struct ranked {
    const struct selection *selection;
    const struct profile *profile;
    enum grouping grouping;
    struct ranking ranking;
    struct ranking waiting; /* With the same keys. Empty unless only some samples wait. */
};

static uint64_t waiting_total(const struct ranked *ranked, const struct ranking_row *row)
{
    return ranked->selection->waiting         ? ranked->waiting.rows.items[row->key].total
           : ranked->selection->waiting_count ? row->total
                                              : 0;
}

static void add_waiting_cell(struct table *table, const struct ranked *ranked,
                             const struct ranking_row *row)
{
    uint64_t waiting = waiting_total(ranked, row);
    table_add(table, STYLE_FAINT, waiting ? figure_percent(waiting, row->total).text : "");
}

/* By calls, the amount says it already. */
static void add_calls_cell(struct table *table, const struct ranked *ranked,
                           const struct ranking_row *row)
{
    add_count_cell(table, ranked->selection->metric == METRIC_CALLS ? 0 : row->calls);
}

static const struct code *code_of(const struct ranked *ranked, const struct ranking_row *row)
{
    bool is_code = ranked->grouping == BY_BODY && row->key < ranked->profile->codes.count;
    return is_code ? &ranked->profile->codes.items[row->key] : NULL;
}

static uint32_t function_of(const struct ranked *ranked, const struct ranking_row *row)
{
    const struct code *code = code_of(ranked, row);
    size_t first_function = ranked->grouping == BY_BODY ? ranked->profile->codes.count : 0;
    return code ? code->function : row->key - (uint32_t)first_function;
}

/* The tier with most of the row's own samples, or with most of its total if it has none. */
static const struct tier_share *main_share(const struct ranked *ranked,
                                           const struct ranking_row *row)
{
    const struct tier_share *shares = ranked->ranking.shares.items, *most = shares;
    for (uint32_t at = row->first_share; at; at = shares[at].next) {
        if (row->self ? shares[at].self > most->self : shares[at].total > most->total)
            most = &shares[at];
    }
    return most;
}

static void add_tier_cell(struct table *table, const struct ranked *ranked,
                          const struct ranking_row *row)
{
    if (is_traced(ranked->selection)) {
        table_add(table, STYLE_PLAIN, "");
        return;
    }
    const struct tier_share *most = main_share(ranked, row);
    uint64_t percent = row->self ? 100 * most->self / row->self : 100 * most->total / row->total;
    AUTO(free) char *mix = xformat("%s %u%%", most->tier, (unsigned)percent);
    table_add(table, tier_style(most->tier), percent < 100 ? mix : most->tier);
}

static void add_self_and_total(struct table *table, const struct ranked *ranked,
                               const struct ranking_row *row)
{
    add_percent_cell(table, ranked->selection, row->self);
    add_amount_cell(table, ranked->selection, row->self);
    add_percent_cell(table, ranked->selection, row->total);
    add_amount_cell(table, ranked->selection, row->total);
    add_waiting_cell(table, ranked, row);
    add_calls_cell(table, ranked, row);
}

static void add_hot_line_cell(struct table *table, const struct ranking_row *row,
                              const struct function *function)
{
    if (!row->hot_line || row->hot_file == function->file) {
        add_id_cell(table, row->hot_line);
        return;
    }
    AUTO(free) char *place = xformat("%s:%u", file_name_of(row->hot_file), row->hot_line);
    table_add(table, STYLE_PLAIN, place);
}

static void add_function_cells(struct table *table, const struct ranked *ranked,
                               const struct ranking_row *row)
{
    const struct function *function = &ranked->profile->functions.items[function_of(ranked, row)];
    const struct code *code = code_of(ranked, row);
    add_self_and_total(table, ranked, row);
    table_add(table, STYLE_PLAIN, function->name);
    add_tier_cell(table, ranked, row);
    table_add(table, STYLE_FAINT,
              row->inlined ? figure_percent(row->inlined, row->total).text : "");
    add_moment_cell(table, ranked->profile, code ? code->time_ns : 0);
    if (code)
        add_address_cell(table, code->address);
    else
        table_add(table, STYLE_PLAIN, "");
    add_place_cell(table, function);
    add_hot_line_cell(table, row, function);
}

static void put_function_members(json_t *object, const struct ranked *ranked,
                                 const struct ranking_row *row)
{
    put_function(object, "name", &ranked->profile->functions.items[function_of(ranked, row)]);
    if (is_traced(ranked->selection))
        return;
    json_put(object, "tier", json_text(main_share(ranked, row)->tier));
    if (ranked->grouping == BY_BODY) {
        const struct code *code = code_of(ranked, row);
        json_put(object, "id", json_count_if(code, row->key));
        put_load(object, ranked->profile, code);
        return;
    }
    json_put(object, "inlined_samples", json_count(row->inlined));
    json_put(object, "hot_line", json_count_if(row->hot_line, row->hot_line));
    json_put(object, "hot_line_file", json_text(row->hot_line ? row->hot_file : ""));
    json_put(object, "hot_line_samples", json_count_if(row->hot_line, row->hot_line_self));
    json_t *tiers = json_array();
    const struct tier_share *shares = ranked->ranking.shares.items;
    for (uint32_t at = row->first_share; at; at = shares[at].next) {
        json_t *share = json_object();
        json_put(share, "tier", json_text(shares[at].tier));
        json_put(share, "self_samples", json_count(shares[at].self));
        json_put(share, "total_samples", json_count(shares[at].total));
        json_array_append_new(tiers, share);
    }
    json_put(object, "tiers", tiers);
}

/* A thread, or a process with a tid of 0. */
static struct thread task_of(const struct ranked *ranked, const struct ranking_row *row)
{
    if (ranked->grouping == BY_THREAD)
        return ranked->profile->threads.items[row->key];
    return (struct thread){ranked->profile->processes.items[row->key].name, 0, row->key};
}

static void add_task_cells(struct table *table, const struct ranked *ranked,
                           const struct ranking_row *row)
{
    struct thread task = task_of(ranked, row);
    add_percent_cell(table, ranked->selection, row->self);
    add_amount_cell(table, ranked->selection, row->self);
    add_waiting_cell(table, ranked, row);
    add_calls_cell(table, ranked, row);
    add_count_cell(table, is_traced(ranked->selection) ? 0 : row->self);
    add_id_cell(table, ranked->profile->processes.items[task.process].pid);
    add_id_cell(table, task.tid);
    table_add(table, STYLE_PLAIN, task.name);
}

static void put_task_members(json_t *object, const struct ranked *ranked,
                             const struct ranking_row *row)
{
    struct thread task = task_of(ranked, row);
    json_put(object, "name", json_text(task.name));
    json_put(object, "pid", json_count(ranked->profile->processes.items[task.process].pid));
    if (ranked->grouping == BY_THREAD)
        json_put(object, "tid", json_count(task.tid));
}

static const char *word_of(const struct ranked *ranked, const struct ranking_row *row)
{
    const char *word = ranked->ranking.words.items[row->key];
    return *word ? word : "[unknown]";
}

static void add_word_cells(struct table *table, const struct ranked *ranked,
                           const struct ranking_row *row)
{
    const char *word = word_of(ranked, row);
    add_self_and_total(table, ranked, row);
    table_add(table, ranked->grouping == BY_TIER ? tier_style(word) : STYLE_PLAIN, word);
}

static void put_word_members(json_t *object, const struct ranked *ranked,
                             const struct ranking_row *row)
{
    json_put(object, "name", json_text(word_of(ranked, row)));
}

/* A column with no title is of the metric's amounts. */
/* clang-format off */
#define SELF_AND_TOTAL_COLUMNS                                                                     \
    {"Self", COLUMN_NUMBER, false}, {NULL, COLUMN_NUMBER, true},                                 \
    {"Total", COLUMN_NUMBER, false}, {NULL, COLUMN_NUMBER, true},                                \
    {"Waiting", COLUMN_NUMBER, false}, {"Calls", COLUMN_NUMBER, true}
/* clang-format on */

static const struct column function_columns[] = {
    SELF_AND_TOTAL_COLUMNS,           {"Function", COLUMN_NAME, false},
    {"Tier", COLUMN_WORD, false},     {"Inlined", COLUMN_NUMBER, true},
    {"Loaded", COLUMN_NUMBER, false}, {"Address", COLUMN_NUMBER, true},
    {"Place", COLUMN_PATH, false},    {"Hot line", COLUMN_NUMBER, true},
};
static const struct column task_columns[] = {
    {"Share", COLUMN_NUMBER, false},   {NULL, COLUMN_NUMBER, false},
    {"Waiting", COLUMN_NUMBER, false}, {"Calls", COLUMN_NUMBER, false},
    {"Samples", COLUMN_NUMBER, true},  {"PID", COLUMN_NUMBER, false},
    {"TID", COLUMN_NUMBER, false},     {"Name", COLUMN_NAME, false},
};
static const struct column tier_columns[] = {SELF_AND_TOTAL_COLUMNS, {"Tier", COLUMN_NAME, false}};
static const struct column library_columns[] = {SELF_AND_TOTAL_COLUMNS,
                                                {"Library", COLUMN_NAME, false}};

#define COLUMNS(array) (array), COUNT_OF(array)

static const struct layout {
    const struct column *columns;
    size_t column_count;
    void (*add_cells)(struct table *, const struct ranked *, const struct ranking_row *);
    void (*put_members)(json_t *, const struct ranked *, const struct ranking_row *);
} layouts[] = {
    [BY_FUNCTION] = {COLUMNS(function_columns), add_function_cells, put_function_members},
    [BY_BODY] = {COLUMNS(function_columns), add_function_cells, put_function_members},
    [BY_THREAD] = {COLUMNS(task_columns), add_task_cells, put_task_members},
    [BY_PROCESS] = {COLUMNS(task_columns), add_task_cells, put_task_members},
    [BY_TIER] = {COLUMNS(tier_columns), add_word_cells, put_word_members},
    [BY_LIBRARY] = {COLUMNS(library_columns), add_word_cells, put_word_members},
};

static int by_total(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total)
           : a->self != b->self ? COMPARE(b->self, a->self)
                                : COMPARE(a->key, b->key);
}

static int by_self(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : by_total(left, right);
}

static int by_calls(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : by_self(left, right);
}

/* Keeps the rows to show, in order, and returns how many there could have been. */
static size_t choose_rows(struct ranked *ranked, const struct report_options *options)
{
    bool lists_functions = ranked->grouping == BY_FUNCTION || ranked->grouping == BY_BODY;
    const bool *matches = lists_functions ? ranked->selection->name_matches : NULL;
    uint64_t min_total = samples_in_percent(ranked->selection, options->min_percent);
    size_t count = 0, kept = 0;
    VEC_FOR (row, ranked->ranking.rows) {
        if ((!row->total && !(row->calls && is_of_calls(ranked->selection))) ||
            (matches && !matches[function_of(ranked, row)]))
            continue;
        count++;
        if (row->total >= min_total)
            ranked->ranking.rows.items[kept++] = *row;
    }
    ranked->ranking.rows.count = kept;
    VEC_KEEP_TOP(ranked->ranking.rows, rows_to_show(options->limit, options->is_json),
                 options->sort == SORT_BY_CALLS   ? by_calls
                 : options->sort == SORT_BY_TOTAL ? by_total
                                                  : by_self);
    return count;
}

static void print_json(const struct ranked *ranked, size_t count, json_t *more,
                       const struct terminal *out)
{
    json_t *header = view_json_header(ranked->selection, grouping_names[ranked->grouping],
                                      count - ranked->ranking.rows.count);
    if (more)
        json_object_update_new(header, more);
    struct json_rows rows = json_rows_begin(out->stream, header, "rows");
    VEC_FOR (row, ranked->ranking.rows) {
        json_t *object = json_object();
        layouts[ranked->grouping].put_members(object, ranked, row);
        put_samples(object, ranked->selection, row->self, row->total);
        put_calls(object, ranked->selection, row->calls);
        if (ranked->profile->counts_waiting && !is_traced(ranked->selection))
            json_put(object, "waiting_samples", json_count(waiting_total(ranked, row)));
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

static void print_text(const struct ranked *ranked, size_t count, const struct terminal *out)
{
    const struct layout *layout = &layouts[ranked->grouping];
    AUTO(free)
    struct column *columns = xmemdup(layout->columns, layout->column_count * sizeof *columns);
    for (size_t i = 0; i < layout->column_count; i++)
        columns[i].title = columns[i].title ? columns[i].title : amount_title(ranked->selection);
    CLEANUP(table_free)
    struct table table = {.columns = columns, .column_count = layout->column_count};
    VEC_FOR (row, ranked->ranking.rows)
        layout->add_cells(&table, ranked, row);
    view_print_header(ranked->selection, out);
    table_print(&table, out);
    print_rows_left_out(out, ranked->ranking.rows.count, count,
                        ranked->grouping == BY_FUNCTION ? "function" : "row");
}

void view_ranking(const struct selection *selection, const struct report_options *options,
                  json_t *more, const struct terminal *out)
{
    struct ranked ranked = {selection, selection->profile, options->grouping,
                            .ranking = ranking_of(selection, options->grouping)};
    if (selection->waiting)
        ranked.waiting = ranking_of(selection->waiting, options->grouping);
    if (is_traced(selection))
        ranking_count_calls(&ranked.ranking, selection, options->grouping);
    size_t count = choose_rows(&ranked, options);
    if (options->is_json)
        print_json(&ranked, count, more, out);
    else
        print_text(&ranked, count, out);
    ranking_free(&ranked.ranking);
    ranking_free(&ranked.waiting);
}
