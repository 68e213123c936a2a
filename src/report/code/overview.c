/* The overview, and its tables of tiers and of functions. */
#include "report/code/views.h"

#include "base/saturating.h"
#include "report/top_rows.h"

enum {
    FINDINGS_IN_OVERVIEW = 3,
    FUNCTIONS_IN_OVERVIEW = 20,
    MAX_TIERS_OF_FUNCTION = 16,
    WIDTH_FOR_ALL_TIERS = 120,
};

struct ranked_function {
    uint64_t samples, attempts, size;
    uint32_t function;
    bool is_helper;
};

typedef VEC(struct ranked_function) ranked_functions;

static int most_telling_first(const void *left, const void *right)
{
    const struct ranked_function *a = left, *b = right;
    return a->is_helper != b->is_helper ? COMPARE(a->is_helper, b->is_helper)
           : a->samples != b->samples   ? COMPARE(b->samples, a->samples)
           : a->attempts != b->attempts ? COMPARE(b->attempts, a->attempts)
           : a->size != b->size         ? COMPARE(b->size, a->size)
                                        : COMPARE(a->function, b->function);
}

/* The runtime's own code, and functions that the JIT left alone and that were never seen to run. */
static bool is_helper(const struct compiles *compiles, uint32_t function)
{
    const struct code_sum *sum = &compiles->functions.items[function].sum;
    if (sum->compiles || sum->measures || sum->size)
        return false;
    enum role role =
        sum->samples ? compiles->loads.items[first_load_of(compiles, function)].role : ROLE_STUB;
    return role == ROLE_STUB || role == ROLE_INTERPRETER;
}

static ranked_functions chosen_functions(const struct code_report *report)
{
    ranked_functions rows = {0};
    for (uint32_t i = 0; i < report->compiles.functions.count; i++) {
        const struct function_sum *row = &report->compiles.functions.items[i];
        const struct code_sum *sum = &row->sum;
        if (!code_report_has(report, i) || (!sum->loads && !sum->measures && !row->inlinings))
            continue;
        uint64_t attempts =
            saturating_sum(sum->compiles, measure_of(sum->measures, MEASURE_ABORTS));
        VEC_PUSH(rows, (struct ranked_function){sum->samples, attempts, sum->size, i,
                                                is_helper(&report->compiles, i)});
    }
    return rows;
}

static index_list top_functions(ranked_functions *rows, size_t limit)
{
    index_list functions = {0};
    VEC_KEEP_TOP(*rows, limit, most_telling_first);
    VEC_FOR (row, *rows)
        VEC_PUSH(functions, row->function);
    return functions;
}

index_list code_rank_functions(const struct code_report *report, size_t limit, size_t *count)
{
    AUTO(vec) ranked_functions rows = chosen_functions(report);
    *count = rows.count;
    return top_functions(&rows, limit);
}

struct tier_count {
    const char *tier;
    uint32_t compiles;
};

struct function_tiers {
    struct tier_count items[MAX_TIERS_OF_FUNCTION];
    size_t count;
};

/* From the lowest. Only a function that was never compiled has the tier of its other code. */
static struct function_tiers tiers_of(const struct compiles *compiles, uint32_t function)
{
    struct function_tiers tiers = {0};
    bool was_compiled = compiles->functions.items[function].sum.compiles;
    FOR_LOADS_OF (code, compiles, function) {
        const char *tier = compiles->profile->codes.items[code].tier;
        bool is_compile = role_is_compile(compiles->loads.items[code].role);
        size_t at = 0;
        while (at < tiers.count && tiers.items[at].tier != tier)
            at++;
        if (at == MAX_TIERS_OF_FUNCTION || is_compile != was_compiled)
            continue;
        if (at == tiers.count) {
            for (tiers.count++; at && tier_rank(tiers.items[at - 1].tier) > tier_rank(tier); at--)
                tiers.items[at] = tiers.items[at - 1];
            tiers.items[at] = (struct tier_count){.tier = tier};
        }
        tiers.items[at].compiles += is_compile;
    }
    return tiers;
}

static char *tiers_in_words(const struct function_tiers *tiers, bool with_counts)
{
    text_buffer list = {0};
    for (size_t i = 0; i < tiers->count; i++) {
        const struct tier_count *tier = &tiers->items[i];
        if (with_counts && tiers->count > 1 && tier->compiles > 1)
            add_to_list(&list, "%s %s", figure_count(tier->compiles).text, tier->tier);
        else
            add_to_list(&list, "%s", tier->tier);
    }
    return text_end(&list);
}

static const char *top_tier(const struct function_tiers *tiers)
{
    return tiers->count ? tiers->items[tiers->count - 1].tier : "";
}

const char *code_only_tier(const struct code_report *report)
{
    const struct compiles *compiles = &report->compiles;
    VEC_FOR (tier, compiles->tiers)
        if (tier->sum.compiles)
            return tier->sum.compiles == compiles->total.compiles ? tier->tier : NULL;
    return NULL;
}

void code_print_function_table(const struct code_report *report, const index_list *functions)
{
    bool is_narrow = report->out->width && report->out->width < WIDTH_FOR_ALL_TIERS;
    const struct column columns[] = {
        {"Samples", COLUMN_NUMBER, false},   {"Compiles", COLUMN_NUMBER, false},
        {"Loops", COLUMN_NUMBER, true},      {"Bridges", COLUMN_NUMBER, false},
        {"Aborts", COLUMN_NUMBER, false},    {"Deopts", COLUMN_NUMBER, false},
        {"Executions", COLUMN_NUMBER, true}, {"Guards", COLUMN_NUMBER, true},
        {"Ops", COLUMN_NUMBER, true},        {"Size", COLUMN_NUMBER, true},
        {"Compiling", COLUMN_NUMBER, true},  {"Inlined", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false},    {is_narrow ? "Top tier" : "Tiers", COLUMN_WORD, false},
        {"Place", COLUMN_PATH, false},
    };
    static const enum measure measures[] = {
        MEASURE_LOOPS,      MEASURE_BRIDGES, MEASURE_ABORTS,     MEASURE_DEOPTIMIZATIONS,
        MEASURE_EXECUTIONS, MEASURE_GUARDS,  MEASURE_OPERATIONS,
    };
    TABLE(table, columns);
    const char *usual_tier = code_only_tier(report);
    bool shows_tiers = false;
    VEC_FOR (index, *functions) {
        struct function_tiers tiers = tiers_of(&report->compiles, *index);
        shows_tiers |= tiers.count && top_tier(&tiers) != usual_tier;
    }
    VEC_FOR (index, *functions) {
        const struct function *function = &report->profile->functions.items[*index];
        const struct function_sum *row = &report->compiles.functions.items[*index];
        struct function_tiers tiers = tiers_of(&report->compiles, *index);
        AUTO(free) char *words = tiers_in_words(&tiers, true);
        add_count_cell(&table, row->sum.samples);
        add_count_cell(&table, row->sum.compiles);
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            add_measure_cell(&table, row->sum.measures, measures[i]);
        add_count_cell(&table, row->sum.size);
        add_measure_cell(&table, row->sum.measures, MEASURE_COMPILE_NS);
        add_count_cell(&table, row->inlinings);
        table_add(&table, STYLE_PLAIN, function->name);
        table_add(&table, tier_style(top_tier(&tiers)),
                  !shows_tiers ? ""
                  : is_narrow  ? top_tier(&tiers)
                               : words);
        add_code_place_cell(&table, function);
    }
    table_print(&table, report->out);
}

static json_t *function_json(const struct code_report *report, uint32_t index)
{
    const struct function_sum *row = &report->compiles.functions.items[index];
    struct function_tiers tiers = tiers_of(&report->compiles, index);
    AUTO(free) char *words = tiers_in_words(&tiers, false);
    json_t *object = json_object();
    put_function_with_id(object, report->profile, index);
    json_put(object, "tier", json_text(top_tier(&tiers)));
    json_put(object, "tiers", json_text(words));
    json_put(object, "inlinings", json_count(row->inlinings));
    put_sum(object, report, &row->sum);
    return object;
}

void code_print_functions(const struct code_report *report)
{
    size_t count, limit = rows_to_show(report->options->limit, report->options->is_json);
    AUTO(vec) index_list functions = code_rank_functions(report, limit, &count);
    if (!report->options->is_json) {
        code_print_function_table(report, &functions);
        print_rows_left_out(report->out, functions.count, count, "function");
        return;
    }
    struct json_rows rows = json_rows_begin(report->out->stream, NULL, NULL);
    VEC_FOR (function, functions)
        json_rows_add(&rows, function_json(report, *function));
    json_rows_end(&rows);
}

static void print_tier_table(const struct code_report *report)
{
    static const struct column columns[] = {
        {"Tier", COLUMN_NAME, false},      {"Compiles", COLUMN_NUMBER, false},
        {"Loads", COLUMN_NUMBER, false},   {"Size", COLUMN_NUMBER, false},
        {"Samples", COLUMN_NUMBER, false}, {"Compiling", COLUMN_NUMBER, true},
    };
    TABLE(table, columns);
    VEC_FOR (tier, report->compiles.tiers) {
        if (!tier->sum.loads)
            continue;
        table_add(&table, tier_style(tier->tier), tier->tier);
        add_count_cell(&table, tier->sum.compiles);
        add_count_cell(&table, tier->sum.loads);
        table_add(&table, STYLE_PLAIN, figure_bytes(tier->sum.size).text);
        add_count_cell(&table, tier->sum.samples);
        add_measure_cell(&table, tier->sum.measures, MEASURE_COMPILE_NS);
    }
    table_print(&table, report->out);
}

void code_print_tiers(const struct code_report *report)
{
    if (!report->options->is_json) {
        print_tier_table(report);
        return;
    }
    struct json_rows rows = json_rows_begin(report->out->stream, NULL, NULL);
    VEC_FOR (tier, report->compiles.tiers) {
        json_t *object = json_object();
        json_put(object, "tier", json_text(tier->tier));
        put_sum(object, report, &tier->sum);
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

/* Size and samples are of compiled code, so that stubs do not swamp them. */
static void print_totals(const struct code_report *report)
{
    struct code_sum total = report->compiles.total;
    total.size = total.samples = 0;
    size_t compiled = 0;
    VEC_FOR (row, report->compiles.functions) {
        compiled += row->sum.compiles > 0;
        total.size = saturating_sum(total.size, row->sum.size);
    }
    VEC_FOR (load, report->compiles.loads)
        total.samples += load->role <= ROLE_PART || load->role == ROLE_REPEAT ? load->samples : 0;
    AUTO(free) char *of = xformat(" of %s", figure_counted(compiled, "function").text);
    code_print_sum(report, &total, compiled ? of : "");
}

static void print_first_findings(const struct code_report *report)
{
    AUTO(vec) finding_list findings = findings_of(&report->compiles);
    for (size_t i = 0; i < MIN(findings.count, FINDINGS_IN_OVERVIEW); i++) {
        code_print_finding(report, &findings.items[i]);
        fputc('\n', report->out->stream);
    }
    if (findings.count <= FINDINGS_IN_OVERVIEW)
        return;
    terminal_paragraph(report->out, STYLE_FAINT, 0, "%s; --findings shows all.",
                       figure_counted(findings.count - FINDINGS_IN_OVERVIEW, "more finding").text);
    fputc('\n', report->out->stream);
}

void code_print_overview(const struct code_report *report)
{
    const struct terminal *out = report->out;
    print_command(out, report->profile);
    print_totals(report);
    fputc('\n', out->stream);
    if (report->compiles.total.loads) {
        print_tier_table(report);
        fputc('\n', out->stream);
    }
    print_first_findings(report);
    code_print_changes(report);

    AUTO(vec) ranked_functions rows = chosen_functions(report);
    size_t count = 0, limit = report->options->limit;
    VEC_FOR (row, rows)
        count += !row->is_helper;
    count = count ? count : rows.count;
    limit = MIN(limit == DEFAULT_LIMIT ? FUNCTIONS_IN_OVERVIEW : limit, count);
    AUTO(vec) index_list functions = top_functions(&rows, limit);
    code_print_function_table(report, &functions);
    print_rows_left_out(out, functions.count, count, "function");
}
