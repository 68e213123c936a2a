#include "report/diff/print.h"

#include "report/fields.h"

#include <math.h>

static const char *const side_keys[SIDE_COUNT] = {"old", "new"};

static json_t *json_finite(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *json_percent(double part)
{
    return json_finite(round(1e6 * part) / 1e4);
}

static json_t *side_json(const struct diff_view *view, enum side side)
{
    const struct selection *selection = view->comparison->selections[side];
    const struct profile *profile = selection->profile;
    uint64_t span_ns = view->comparison->span_ns[side];
    json_t *object = json_object();
    json_put(object, "file", json_text(view->paths[side]));
    json_put(object, "command", json_text(profile->command));
    json_put(object, "amount", json_count(selection->count));
    json_put(object, "period_ns", json_count_if(profile->period_ns, profile->period_ns));
    json_put(object, "elapsed_ns", json_count_if(span_ns, span_ns));
    return object;
}

static json_t *row_json(const struct diff_view *view, const struct diff_row *row)
{
    const struct match *match = diff_match_of(view, row);
    json_t *object = json_object();
    put_function(object, "name", match_function(match));
    json_put(object, "verdict", json_string(diff_verdict_word(view, row->verdict)));
    json_put(object, "is_significant", json_boolean(is_change(row->verdict)));
    json_put(object, "measure", json_string(row->measure == MEASURE_SELF ? "self" : "total"));
    json_put(object, "change_percent", json_percent(row->change));
    json_put(object, "noise_percent", json_percent(row->noise));
    json_put(object, "program_percent", json_percent(row->cost));
    json_put(object, "p_value", json_finite(row->chance));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct row_side *on = &row->on[side];
        json_t *own = match->on[side].name ? json_object() : json_null();
        if (match->on[side].name) {
            json_put(own, "file", json_text(match->on[side].file));
            json_put(own, "line", json_count_if(match->on[side].line, match->on[side].line));
            json_put(own, "tier", json_text(on->tier ? on->tier : ""));
            put_samples(own, view->comparison->selections[side], on->amount[MEASURE_SELF],
                        on->amount[MEASURE_TOTAL]);
        }
        json_put(object, side_keys[side], own);
    }
    return object;
}

void diff_print_json(const struct diff_view *view, FILE *out)
{
    const struct judgement *judgement = view->judgement;
    AUTO(vec) diff_row_list rows = diff_rows_in_order(view);
    size_t shown = MIN(rows.count, rows_to_show(view->limit, true));
    json_t *header = json_object();
    json_put(header, "metric",
             json_string(metric_names[view->comparison->selections[SIDE_NEW]->metric]));
    json_put(header, "compared",
             json_string(judgement->basis == BASIS_SHARES ? "shares" : "amounts"));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        json_put(header, side_keys[side], side_json(view, side));
    json_put(header, "has_changed",
             json_boolean(judgement->change_count || is_change(judgement->overall_verdict)));
    json_put(header, "verdict", json_string(diff_verdict_word(view, judgement->overall_verdict)));
    json_put(header, "change_percent", json_percent(judgement->overall));
    json_put(header, "noise_percent", json_percent(judgement->overall_noise));
    json_put(header, "rest_percent", json_percent(judgement->rest));
    json_put(header, "program_percent", json_percent(judgement->attributed));
    json_put(header, "fail_above_percent", json_finite(view->fail_above));
    json_put(header, "failure", json_text(view->excess ? view->excess : ""));
    json_put(header, "rows_left_out", json_count(rows.count - shown));
    struct json_rows json = json_rows_begin(out, header, "rows");
    for (size_t i = 0; i < shown; i++)
        json_rows_add(&json, row_json(view, rows.items[i]));
    json_rows_end(&json);
}
