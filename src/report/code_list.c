#include "report/code_list.h"

#include "model/code_map.h"
#include "report/code_details.h"
#include "report/figure.h"
#include "report/ranking.h"
#include "report/top.h"

struct tier_sum {
    const char *tier;
    uint64_t loads, bytes, samples;
};

typedef VEC(struct ranking_row) load_list;
typedef VEC(struct tier_sum) tier_sums;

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

static int most_loads_first(const void *left, const void *right)
{
    const struct tier_sum *a = left, *b = right;
    return a->loads != b->loads ? COMPARE(b->loads, a->loads) : strcmp(a->tier, b->tier);
}

static struct error *choose_loads(struct profile *profile, const struct selection *selection,
                                  const struct code_list_options *options, load_list *loads)
{
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(selection, BY_BODY);
    bool has_process = false;
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        uint32_t pid = profile->processes.items[profile->codes.items[i].process].pid;
        if (options->pid && pid != options->pid)
            continue;
        has_process = true;
        const struct code *code = profile_describe_code(profile, i);
        if (!options->name || name_matches(options->name, code->name) ||
            name_matches(options->name, profile->functions.items[code->function].name))
            VEC_PUSH(*loads, ranking.rows.items[i]);
    }
    if (loads->count || !profile->codes.count)
        return NULL;
    if (!has_process)
        return error_suggest(error_new("no code is from process %u", options->pid),
                             "leave out --pid to see the code of every process");
    return error_suggest(error_new("no code matches '%s'", options->name), NAME_ADVICE);
}

static void print_json(const struct profile *profile, const load_list *loads, FILE *stream)
{
    struct json_rows rows = json_rows_begin(stream, NULL, NULL);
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
        json_put(object, "tier", json_text(code->tier));
        put_function(object, "function", &profile->functions.items[code->function]);
        json_put(object, "line_entries", json_count(code->line_count));
        put_code_details(object, profile, load->key);
        json_put(object, "self_samples", json_count(load->self));
        json_put(object, "total_samples", json_count(load->total));
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

static void add_samples_cell(struct table *table, uint64_t samples)
{
    table_add(table, STYLE_PLAIN, samples ? figure_count(samples).text : "");
}

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}

static tier_sums sum_by_tier(const struct profile *profile, const load_list *loads)
{
    tier_sums sums = {0};
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (load, *loads) {
        const struct code *code = &profile->codes.items[load->key];
        uint64_t *slot = u64map_slot(&index, (uintptr_t)code->tier);
        if (!*slot)
            *slot = sums.count + 1;
        VEC_GROW_TO(sums, *slot);
        struct tier_sum *sum = &sums.items[*slot - 1];
        *sum = (struct tier_sum){code->tier, sum->loads + 1, saturating_sum(sum->bytes, code->size),
                                 sum->samples + load->self};
    }
    VEC_SORT(sums, most_loads_first);
    return sums;
}

static void print_overview(const struct profile *profile, const load_list *loads,
                           const struct terminal *out)
{
    static const struct column columns[] = {
        {"Tier", COLUMN_NAME, false},
        {"Loads", COLUMN_NUMBER, false},
        {"Size", COLUMN_NUMBER, false},
        {"Samples", COLUMN_NUMBER, false},
    };
    TABLE(table, columns);
    AUTO(vec) tier_sums sums = sum_by_tier(profile, loads);
    uint64_t bytes = 0;
    VEC_FOR (sum, sums) {
        table_add(&table, tier_style(sum->tier), sum->tier);
        table_add(&table, STYLE_PLAIN, figure_count(sum->loads).text);
        table_add(&table, STYLE_PLAIN, figure_bytes(sum->bytes).text);
        add_samples_cell(&table, sum->samples);
        bytes = saturating_sum(bytes, sum->bytes);
    }
    print_command(out, profile);
    if (loads->count < profile->codes.count)
        fprintf(out->stream, "%s of ", figure_count(loads->count).text);
    fprintf(out->stream, "%s, %s\n\n", figure_counted(profile->codes.count, "code load").text,
            figure_bytes(bytes).text);
    if (sums.count > 1) {
        table_print(&table, out);
        fputc('\n', out->stream);
    }
}

static bool spans_processes(const struct profile *profile, const load_list *loads)
{
    const struct code *codes = profile->codes.items;
    VEC_FOR (load, *loads) {
        if (codes[load->key].process != codes[loads->items[0].key].process)
            return true;
    }
    return false;
}

static void print_loads(const struct profile *profile, const load_list *loads,
                        const struct terminal *out)
{
    static const struct column columns[] = {
        {"Loaded", COLUMN_NUMBER, false}, {"Replaced", COLUMN_NUMBER, false},
        {"Size", COLUMN_NUMBER, false},   {"Samples", COLUMN_NUMBER, false},
        {"Function", COLUMN_NAME, false}, {"Tier", COLUMN_WORD, false},
        {"PID", COLUMN_NUMBER, true},     {"Address", COLUMN_NUMBER, true},
        {"Place", COLUMN_PATH, false},
    };
    TABLE(table, columns);
    bool shows_pid = spans_processes(profile, loads);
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
        add_samples_cell(&table, load->self);
        table_add(&table, STYLE_PLAIN, function->name);
        table_add(&table, tier_style(code->tier), code->tier);
        add_id_cell(&table, shows_pid ? profile->processes.items[code->process].pid : 0);
        add_address_cell(&table, code->address);
        add_place_cell(&table, function);
    }
    table_print(&table, out);
}

struct error *code_list_print(struct profile *profile, const struct code_list_options *options,
                              const struct terminal *out)
{
    AUTO(selection_free) struct selection *selection = NULL;
    AUTO(vec) load_list loads = {0};
    TRY(selection_new(profile, &(struct sample_filter){0}, &selection));
    TRY(choose_loads(profile, selection, options, &loads));
    if (loads.count && !options->is_json)
        print_overview(profile, &loads, out);

    size_t count = loads.count, limit = rows_to_show(options->limit, options->is_json);
    if (count > limit) {
        VEC_KEEP_TOP(loads, limit, most_telling_first);
        VEC_SORT(loads, in_order_of_loading);
    }
    if (options->is_json) {
        print_json(profile, &loads, out->stream);
        return NULL;
    }
    print_loads(profile, &loads, out);
    print_rows_left_out(out, loads.count, count,
                        selection->count ? "less sampled load" : "earlier load");
    return NULL;
}
