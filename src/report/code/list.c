/* One row for each load of code. */
#include "report/code/views.h"

#include "model/code_map.h"
#include "report/code/details.h"
#include "report/ranking.h"
#include "report/top_rows.h"

typedef VEC(struct ranking_row) load_list;

static int most_telling_first(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return a->self != b->self     ? COMPARE(b->self, a->self)
           : a->total != b->total ? COMPARE(b->total, a->total)
                                  : COMPARE(b->key, a->key);
}

static int in_order_of_loading(const void *left, const void *right)
{
    const struct ranking_row *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

static bool has_name(const struct code_report *report, const struct code *code)
{
    const char *name = report->options->name;
    return !name || name_matches(name, code->name) ||
           name_matches(name, report->profile->functions.items[code->function].name);
}

static load_list choose_loads(const struct code_report *report, const struct selection *selection)
{
    const struct profile *profile = report->profile;
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(selection, BY_BODY);
    load_list loads = {0};
    for (int by_place = 0; by_place <= 1 && !loads.count; by_place++) {
        for (uint32_t i = 0; i < profile->codes.count; i++) {
            const struct code *code = &profile->codes.items[i];
            if (compiles_include(&report->compiles, code->process) &&
                (by_place ? code_report_has(report, code->function) : has_name(report, code)))
                VEC_PUSH(loads, ranking.rows.items[i]);
        }
    }
    return loads;
}

static void print_json(const struct code_report *report, const load_list *loads)
{
    const struct profile *profile = report->profile;
    struct json_rows rows = json_rows_begin(report->out->stream, NULL, NULL);
    VEC_FOR (load, *loads) {
        const struct code *code = &profile->codes.items[load->key];
        uint64_t end_ns = 0;
        bool was_replaced = code_map_was_replaced(profile->code_map, load->key, &end_ns);
        json_t *object = json_object();
        json_put(object, "id", json_count(load->key));
        json_put(object, "name", *code->name ? json_text(code->name) : json_string(""));
        put_load(object, profile, code);
        json_put(object, "end_ns",
                 json_count_if(was_replaced && end_ns, elapsed_ns(profile, end_ns)));
        json_put(object, "is_replaced", json_boolean(was_replaced));
        json_put(object, "is_unloaded",
                 json_boolean(code_map_was_unloaded(profile->code_map, load->key)));
        json_put(object, "tier", json_text(code->tier));
        put_function_with_id(object, profile, code->function);
        put_unit(object, report, load->key);
        json_put(object, "line_entries", json_count(code->line_count));
        put_code_details(object, profile, load->key);
        json_put(object, "self_samples", json_count(load->self));
        json_put(object, "total_samples", json_count(load->total));
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

static void print_loads(const struct code_report *report, const load_list *loads)
{
    const struct profile *profile = report->profile;
    static const struct column columns[] = {
        {"Loaded", COLUMN_NUMBER, false}, {"Ended", COLUMN_NUMBER, false},
        {"Size", COLUMN_NUMBER, false},   {"Samples", COLUMN_NUMBER, false},
        {"Function", COLUMN_NAME, false}, {"Tier", COLUMN_WORD, false},
        {"Unit", COLUMN_WORD, true},      {"PID", COLUMN_NUMBER, true},
        {"Address", COLUMN_NUMBER, true}, {"Place", COLUMN_PATH, false},
    };
    TABLE(table, columns);
    VEC_FOR (load, *loads) {
        const struct code *code = &profile->codes.items[load->key];
        const struct function *function = &profile->functions.items[code->function];
        uint64_t end_ns = 0;
        bool was_replaced = code_map_was_replaced(profile->code_map, load->key, &end_ns);
        add_moment_cell(&table, profile, code->time_ns);
        if (was_replaced && end_ns)
            add_moment_cell(&table, profile, end_ns);
        else
            table_add(&table, STYLE_PLAIN, was_replaced ? "yes" : "");
        table_add(&table, STYLE_PLAIN, figure_count(code->size).text);
        add_count_cell(&table, load->self);
        table_add(&table, STYLE_PLAIN, function->name);
        table_add(&table, tier_style(code->tier), code->tier);
        table_add(&table, STYLE_PLAIN, unit_label(&report->compiles, load->key).text);
        add_pid_cell(&table, report, code->process);
        add_address_cell(&table, code->address);
        add_place_cell(&table, function);
    }
    table_print(&table, report->out);
}

struct error *code_print_loads(const struct code_report *report)
{
    const struct code_options *options = report->options;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(selection_of_samples(report->profile, &(struct sample_filter){0}, &selection));
    AUTO(vec) load_list loads = choose_loads(report, selection);
    if (!loads.count && report->compiles.total.loads)
        return error_suggest(error_new("no code matches '%s'", options->name), NAME_ADVICE);

    size_t count = loads.count, limit = rows_to_show(options->limit, options->is_json);
    if (count > limit) {
        VEC_KEEP_TOP(loads, limit, most_telling_first);
        VEC_SORT(loads, in_order_of_loading);
    }
    if (options->is_json) {
        print_json(report, &loads);
        return NULL;
    }
    print_loads(report, &loads);
    print_rows_left_out(report->out, loads.count, count,
                        selection->count ? "less sampled load" : "earlier load");
    return NULL;
}
