#include "report/diff/print.h"

#include "base/text.h"

#include <math.h>

static uint64_t size_of(const struct diff_row *row, enum measure measure)
{
    return row->on[SIDE_OLD].amount[measure] + row->on[SIDE_NEW].amount[measure];
}

static int by_importance(const void *left, const void *right)
{
    const struct diff_row *a = *(const struct diff_row *const *)left;
    const struct diff_row *b = *(const struct diff_row *const *)right;
    int order = COMPARE(is_change(b->verdict), is_change(a->verdict));
    if (!order && is_change(a->verdict))
        order = COMPARE(fabs(b->cost), fabs(a->cost));
    for (enum measure measure = 0; !order && measure < MEASURE_COUNT; measure++)
        order = COMPARE(size_of(b, measure), size_of(a, measure));
    return order ? order : COMPARE(a, b);
}

diff_row_list diff_rows_in_order(const struct diff_view *view)
{
    diff_row_list rows = {0};
    for (uint32_t i = 0; i < view->comparison->row_count; i++) {
        if (diff_row_is_wanted(view->comparison, view->judgement->name, i))
            VEC_PUSH(rows, &view->comparison->rows[i]);
    }
    VEC_SORT(rows, by_importance);
    return rows;
}

const struct match *diff_match_of(const struct diff_view *view, const struct diff_row *row)
{
    return &view->comparison->matching.matches.items[row - view->comparison->rows];
}

const char *diff_verdict_word(const struct diff_view *view, enum verdict verdict)
{
    static const char *const words[][2] = {
        [VERDICT_SAME] = {"same", "same"},   [VERDICT_MOVED] = {"moved", "moved"},
        [VERDICT_MORE] = {"slower", "more"}, [VERDICT_LESS] = {"faster", "less"},
        [VERDICT_NEW] = {"new", "new"},      [VERDICT_GONE] = {"gone", "gone"},
    };
    return words[verdict][view->judgement->is_exact];
}

struct figure diff_amount(const struct diff_view *view, enum side side, uint64_t amount)
{
    double unit = view->judgement->unit[side];
    return unit > 1 ? figure_duration(amount * (uint64_t)unit)
                    : metric_figure(view->comparison->selections[side]->metric, amount);
}

char *diff_conclusion(const struct diff_view *view)
{
    const struct judgement *judgement = view->judgement;
    struct figure overall = figure_change(judgement->overall);
    if (!judgement->change_count && !is_change(judgement->overall_verdict))
        return xstrdup(judgement->is_exact ? "No change." : "No change beyond noise.");
    if (!judgement->change_count)
        return xformat("%s %s overall, and no %sfunction stands out.", overall.text + 1,
                       diff_verdict_word(view, judgement->overall_verdict),
                       judgement->name ? "matching " : "");
    size_t counts[VERDICT_GONE + 1] = {0};
    for (uint32_t i = 0; i < view->comparison->row_count; i++)
        counts[view->comparison->rows[i].verdict] +=
            diff_row_is_wanted(view->comparison, judgement->name, i);
    AUTO(vec) text_buffer list = {0};
    for (enum verdict verdict = VERDICT_MORE; verdict <= VERDICT_GONE; verdict++) {
        if (!counts[verdict])
            continue;
        size_t count = counts[verdict];
        text_append(&list,
                    span_of(figure_of("%s%s %s%s", list.count ? ", " : "",
                                      list.count ? figure_count(count).text
                                                 : figure_counted(count, "function").text,
                                      judgement->is_exact && verdict <= VERDICT_LESS ? "with " : "",
                                      diff_verdict_word(view, verdict))
                                .text));
    }
    return xformat("%s: %s for the whole program.", text_end(&list),
                   figure_change(judgement->attributed).text);
}
