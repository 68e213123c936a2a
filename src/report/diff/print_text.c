#include "report/diff/print.h"

#include "report/fields.h"
#include "report/top_rows.h"

#include <math.h>

/* Beside the changes, the largest functions are shown, up to so many rows in all. */
enum { ROWS_FOR_CONTEXT = 8, CONTEXT_PART = 100 };

/* A change this many times the noise is found four times in five. */
#define SURELY_FOUND 1.25
#define HOPELESS 9.0
#define OTHER_TIER_MIX 0.25

static void print_sides(const struct diff_view *view, const struct terminal *out)
{
    static const struct column columns[] = {
        {"", COLUMN_WORD, false},         {"File", COLUMN_PATH, false},
        {"Amount", COLUMN_NUMBER, false}, {"Samples", COLUMN_NUMBER, false},
        {"Elapsed", COLUMN_NUMBER, true}, {"Command", COLUMN_NAME, true},
    };
    TABLE(table, columns);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct selection *selection = view->comparison->selections[side];
        uint64_t span_ns = view->comparison->span_ns[side];
        table_add(&table, STYLE_BOLD, side == SIDE_OLD ? "old" : "new");
        table_add(&table, STYLE_PLAIN, view->paths[side]);
        table_add(&table, STYLE_PLAIN, diff_amount(view, side, selection->count).text);
        add_count_cell(&table, view->judgement->unit[side] > 1 ? selection->count : 0);
        table_add(&table, STYLE_PLAIN, span_ns ? figure_duration(span_ns).text : "");
        table_add(&table, STYLE_FAINT, selection->profile->command);
    }
    table_print(&table, out);
    fputc('\n', out->stream);
}

static void explain_overall(const struct diff_view *view, const struct terminal *out)
{
    const struct judgement *judgement = view->judgement;
    struct figure overall = figure_change(judgement->overall);
    if (judgement->basis == BASIS_SHARES) {
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s are compared.%s",
                           judgement->seems_timed
                               ? "The runs may have been of a set time, so only shares"
                               : "Only shares",
                           judgement->change_count
                               ? " A share also grows when the others get faster, and the reverse."
                               : "");
    } else if (judgement->is_exact) {
        terminal_paragraph(out, STYLE_PLAIN, 0, "The counts are exact.");
    } else if (is_change(judgement->overall_verdict) && !judgement->change_count) {
        terminal_paragraph(out, STYLE_PLAIN, 0,
                           "Another amount of work or another machine would look the same; "
                           "--compare shares leaves that out.");
    } else if (judgement->change_count) {
        terminal_paragraph(out, STYLE_PLAIN, 0,
                           "All the time changed by %s, and that of the other functions by %s, "
                           "which Change leaves out.",
                           overall.text, figure_change(judgement->rest).text);
    } else {
        terminal_paragraph(out, STYLE_PLAIN, 0,
                           "All the time changed by %s; up to %.0f%% may be the machine's doing "
                           "(see --drift).",
                           overall.text, 100 * judgement->overall_noise);
    }
}

static void add_amounts_cell(struct table *table, const struct diff_view *view,
                             const struct diff_row *row, enum side side, enum measure measure)
{
    const struct selection *selection = view->comparison->selections[side];
    uint64_t amount = row->on[side].amount[measure];
    struct figure figure =
        view->judgement->basis == BASIS_SHARES ? figure_percent(amount, selection->count)
        : selection->metric == METRIC_CALLS || selection->metric == METRIC_ALLOCATIONS
            ? figure_count(amount)
            : diff_amount(view, side, amount);
    table_add(table, measure == row->measure ? STYLE_PLAIN : STYLE_FAINT,
              amount ? figure.text : "");
}

static void add_tier_cell(struct table *table, const struct diff_row *row, const char *arrow)
{
    const struct row_side *old = &row->on[SIDE_OLD], *new = &row->on[SIDE_NEW];
    const struct row_side *shown = new->tier ? new : old;
    if (!old->tier || !new->tier ||
        (!strcmp(old->tier, new->tier) &&
         fabs(old->tier_share - new->tier_share) < OTHER_TIER_MIX)) {
        table_add(table, shown->tier ? tier_style(shown->tier) : STYLE_PLAIN,
                  shown->tier ? shown->tier : "");
        return;
    }
    AUTO(free)
    char *both = strcmp(old->tier, new->tier) != 0
                     ? xformat("%s %s %s", old->tier, arrow, new->tier)
                     : xformat("%s %.0f%% %s %.0f%%", old->tier, 100 * old->tier_share, arrow,
                               100 * new->tier_share);
    table_add(table, STYLE_BOLD, both);
}

/* In the direction of the change: a rise by 100% is as large as a fall by 50%. */
static struct figure figure_noise(const struct diff_row *row)
{
    double noise = row->change < 0 ? row->noise / (1 + row->noise) : row->noise;
    return noise < HOPELESS ? figure_of("%.0f%%", 100 * noise)
                            : figure_of(">%.0f%%", 100 * HOPELESS);
}

static void add_row(struct table *table, const struct diff_view *view, const struct diff_row *row,
                    const struct terminal *out)
{
    const struct function *function = match_function(diff_match_of(view, row));
    enum style style = !is_change(row->verdict) ? STYLE_FAINT
                       : row->cost > 0          ? STYLE_RED
                                                : STYLE_GREEN;
    bool has_ratio = isfinite(row->change) && row->verdict != VERDICT_GONE;
    table_add(table, style, row->verdict ? diff_verdict_word(view, row->verdict) : "");
    table_add(table, style, has_ratio ? figure_change(row->change).text : "");
    table_add(table, STYLE_FAINT, has_ratio && row->noise > 0 ? figure_noise(row).text : "");
    table_add(table, style, is_change(row->verdict) ? figure_change(row->cost).text : "");
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        add_amounts_cell(table, view, row, SIDE_OLD, measure);
        add_amounts_cell(table, view, row, SIDE_NEW, measure);
    }
    table_add(table, is_change(row->verdict) ? STYLE_BOLD : STYLE_PLAIN, function->name);
    table_add(table, STYLE_FAINT, row->measure == MEASURE_TOTAL ? "total" : "");
    if (view->comparison->selections[SIDE_NEW]->metric == METRIC_SAMPLES)
        add_tier_cell(table, row, out->has_unicode ? "→" : "->");
    else
        table_add(table, STYLE_PLAIN, "");
    add_place_cell(table, function);
}

static size_t count_shown(const struct diff_view *view, diff_row_list rows)
{
    size_t shown = MIN(rows.count, rows_to_show(view->limit, false));
    if (view->limit != DEFAULT_LIMIT)
        return shown;
    if (view->judgement->name)
        return MIN(shown, MAX(view->judgement->change_count, ROWS_FOR_CONTEXT));
    uint64_t least = view->comparison->selections[SIDE_NEW]->count / CONTEXT_PART;
    while (shown > view->judgement->change_count &&
           (shown > ROWS_FOR_CONTEXT || view->judgement->is_exact ||
            rows.items[shown - 1]->on[SIDE_NEW].amount[MEASURE_SELF] < least))
        shown--;
    return shown;
}

static void print_sensitivity(const struct diff_view *view, diff_row_list rows,
                              const struct terminal *out)
{
    const struct diff_row *best = NULL;
    VEC_FOR (row, rows) {
        if ((*row)->noise > 0 && (!best || (*row)->noise < best->noise))
            best = *row;
    }
    fputc('\n', out->stream);
    if (!best || best->noise > HOPELESS) {
        terminal_paragraph(out, STYLE_FAINT, 0,
                           "These profiles could hardly have shown a change in any one function: "
                           "there is too little else to compare it with.");
        return;
    }
    terminal_paragraph(out, STYLE_FAINT, 0,
                       "A change counts once it passes Noise. The smallest that these profiles "
                       "would likely have shown is %.0f%%, in %s. Longer runs or a higher -F show "
                       "smaller ones.",
                       100 * expm1(SURELY_FOUND * log1p(best->noise)),
                       match_function(diff_match_of(view, best))->name);
}

void diff_print_text(const struct diff_view *view, const struct terminal *out)
{
    static const struct column columns[] = {
        {"", COLUMN_WORD, false},           {"Change", COLUMN_NUMBER, false},
        {"Noise", COLUMN_NUMBER, false},    {"Of all", COLUMN_NUMBER, false},
        {"Old self", COLUMN_NUMBER, false}, {"New self", COLUMN_NUMBER, false},
        {"Old total", COLUMN_NUMBER, true}, {"New total", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false},   {"By", COLUMN_WORD, false},
        {"Tier", COLUMN_WORD, false},       {"Place", COLUMN_PATH, true},
    };
    print_sides(view, out);
    AUTO(free) char *conclusion = diff_conclusion(view);
    terminal_paragraph(out, STYLE_BOLD, 0, "%s", conclusion);
    explain_overall(view, out);

    AUTO(vec) diff_row_list rows = diff_rows_in_order(view);
    size_t shown = count_shown(view, rows);
    TABLE(table, columns);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, view, rows.items[i], out);
    if (shown) {
        fputc('\n', out->stream);
        table_print(&table, out);
    }
    if (!view->judgement->is_exact)
        print_sensitivity(view, rows, out);
    print_rows_left_out(out, shown, rows.count, "function");
}
