/* Traced calls by function, and by how they ran. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/calls/functions.h"
#include "report/top_rows.h"

#include <jitbeacon/jitbeacon.h>

static int by_total(const void *left, const void *right)
{
    const struct function_calls *a = left, *b = right;
    return a->total != b->total             ? COMPARE(b->total, a->total)
           : a->self != b->self             ? COMPARE(b->self, a->self)
           : a->sums.calls != b->sums.calls ? COMPARE(b->sums.calls, a->sums.calls)
                                            : COMPARE(a->function, b->function);
}

static int by_self(const void *left, const void *right)
{
    const struct function_calls *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : by_total(left, right);
}

static int by_calls(const void *left, const void *right)
{
    const struct function_calls *a = left, *b = right;
    return a->sums.calls != b->sums.calls ? COMPARE(b->sums.calls, a->sums.calls)
                                          : by_self(left, right);
}

/* `count` is how many there could have been. */
static function_calls_list choose_rows(const struct selection *selection,
                                       const struct report_options *options, size_t *count)
{
    static int (*const orders[])(const void *, const void *) = {
        [SORT_BY_SELF] = by_self, [SORT_BY_TOTAL] = by_total, [SORT_BY_CALLS] = by_calls};
    function_calls_list rows = function_calls_of(selection);
    uint64_t min_total = samples_in_percent(selection, options->min_percent);
    size_t kept = *count = 0;
    VEC_FOR (row, rows) {
        if (selection->name_matches && !selection->name_matches[row->function])
            continue;
        ++*count;
        if (row->total >= min_total)
            rows.items[kept++] = *row;
    }
    rows.count = kept;
    VEC_KEEP_TOP(rows, rows_to_show(options->limit, options->is_json), orders[options->sort]);
    return rows;
}

static json_t *row_json(const struct selection *selection, const struct function_calls *row)
{
    json_t *object = json_object();
    put_function(object, "name", &selection->profile->functions.items[row->function]);
    put_call_counts(object, &row->sums);
    put_samples(object, selection, row->self, row->total);
    return object;
}

json_t *view_calls_json(const struct selection *selection, const struct report_options *options)
{
    size_t count;
    AUTO(vec) function_calls_list rows = choose_rows(selection, options, &count);
    json_t *array = json_array();
    VEC_FOR (row, rows)
        json_array_append_new(array, row_json(selection, row));
    return array;
}

static void add_row(struct table *table, const struct selection *selection,
                    const struct function_calls *row)
{
    const struct function *function = &selection->profile->functions.items[row->function];
    const struct call_sums *sums = &row->sums;
    bool is_timed = selection->metric == METRIC_TIME;
    add_percent_cell(table, selection, row->self);
    add_duration_cell(table, STYLE_FAINT, is_timed ? row->self : 0);
    add_percent_cell(table, selection, row->total);
    add_duration_cell(table, STYLE_FAINT, is_timed ? row->total : 0);
    add_count_cell(table, sums->calls);
    add_duration_cell(table, STYLE_FAINT,
                      is_timed && sums->calls ? (row->total + sums->calls / 2) / sums->calls : 0);
    table_add(table, STYLE_PLAIN, function->name);
    add_share_cell(table, STYLE_CYAN, sums->entries[JB_INLINED], sums->calls);
    add_share_cell(table, STYLE_GREEN, sums->entries[JB_COMPILED], sums->calls);
    add_share_cell(table, STYLE_YELLOW, sums->entries[JB_SPECIALIZED], sums->calls);
    add_count_cell(table, sums->osr_count);
    add_count_cell(table, sums->deoptimization_count);
    add_place_cell(table, function);
}

static void print_other_views(const struct profile *profile, const struct call_summary *summary,
                              const struct terminal *out)
{
    fputc('\n', out->stream);
    terminal_paragraph(
        out, STYLE_FAINT, 0, "Other views: %s--tree, --paths NAME%s%s%s",
        profile->samples.count ? "--calls " : "",
        summary->allocated.count || summary->allocated.avoided_count ? ", --allocations" : "",
        summary->has_gc ? ", --gc" : "", summary->thread_count > 1 ? ", --threads" : "");
}

void view_calls(const struct selection *selection, const struct report_options *options,
                const struct terminal *out)
{
    static const struct column columns[] = {
        {"Self", COLUMN_NUMBER, false},    {"Time", COLUMN_NUMBER, false},
        {"Total", COLUMN_NUMBER, false},   {"Time", COLUMN_NUMBER, false},
        {"Calls", COLUMN_NUMBER, false},   {"Per call", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false},  {"Inlined", COLUMN_NUMBER, true},
        {"Compiled", COLUMN_NUMBER, true}, {"Specialized", COLUMN_NUMBER, true},
        {"OSR", COLUMN_NUMBER, true},      {"Deopts", COLUMN_NUMBER, true},
        {"Place", COLUMN_PATH, false},
    };
    size_t count;
    AUTO(vec) function_calls_list rows = choose_rows(selection, options, &count);
    if (options->is_json) {
        struct json_rows json = view_begin_json(selection, "calls", count - rows.count, out);
        VEC_FOR (row, rows)
            json_rows_add(&json, row_json(selection, row));
        json_rows_end(&json);
        return;
    }
    TABLE(table, columns);
    VEC_FOR (row, rows)
        add_row(&table, selection, row);
    struct call_summary summary = call_summary_of(selection);
    view_print_calls_summary(selection, &summary, out);
    table_print(&table, out);
    print_rows_left_out(out, rows.count, count, "function");
    view_print_origins(selection, out);
    print_other_views(selection->profile, &summary, out);
}

void view_ways_of_running(const struct selection *selection, const struct report_options *options,
                          const struct terminal *out)
{
    static const struct column columns[] = {{"Share", COLUMN_NUMBER, false},
                                            {"Calls", COLUMN_NUMBER, false},
                                            {"Entered as", COLUMN_WORD, false}};
    struct call_sums sums = call_sums_of(selection);
    if (options->is_json) {
        struct json_rows json = view_begin_json(selection, "tier", 0, out);
        for (size_t how = 0; how < CALL_HOW_COUNT; how++) {
            json_t *object = json_object();
            json_put(object, "name", json_string(how_words[how]));
            json_put(object, "calls", json_count(sums.entries[how]));
            json_rows_add(&json, object);
        }
        json_rows_end(&json);
        return;
    }
    TABLE(table, columns);
    for (size_t how = 0; how < CALL_HOW_COUNT; how++) {
        if (!sums.entries[how])
            continue;
        add_share_cell(&table, STYLE_PLAIN, sums.entries[how], sums.calls);
        add_count_cell(&table, sums.entries[how]);
        table_add(&table, STYLE_PLAIN, how_words[how]);
    }
    view_print_header(selection, out);
    table_print(&table, out);
}
