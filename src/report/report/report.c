#include "report/report/views.h"

#include <math.h>

enum { SAMPLED_ROWS_BESIDE_CALLS = 10 };

static void view_table(const struct selection *selection, const struct report_options *options,
                       const struct terminal *out)
{
    bool is_by_function = options->grouping == BY_FUNCTION || options->grouping == BY_BODY;
    if (selection->metric == METRIC_CALLS && options->grouping == BY_TIER) {
        view_ways_of_running(selection, options, out);
    } else if (is_by_function && is_of_calls(selection)) {
        if (!options->is_json)
            print_command(out, selection->profile);
        view_calls(selection, options, out);
    } else {
        view_ranking(selection, options, NULL, out);
    }
}

struct error *report_print(const struct selection *selection, const struct report_options *options,
                           const struct terminal *out)
{
    if (options->shows_gc)
        return view_gc(selection, options, out);
    if (options->shows_allocations && !options->is_tree && !options->callers_of &&
        !options->paths_to)
        return view_allocations(selection, options, out);
    if (options->shows_threads) {
        view_threads(selection, options, out);
        return NULL;
    }
    if (!selection->count && !is_traced(selection) && !options->is_json)
        return NULL;
    if (options->is_tree || options->callers_of)
        return view_tree(selection, options, out);
    if (options->paths_to || options->grouping == BY_PATH)
        return view_paths(selection, options, out);
    view_table(selection, options, out);
    return NULL;
}

void report_print_both(const struct selection *sampled, const struct selection *traced,
                       const struct report_options *options, const struct terminal *out)
{
    if (options->is_json) {
        view_ranking(sampled, options,
                     json_pack("{so}", "call_rows", view_calls_json(traced, options)), out);
        return;
    }
    struct report_options brief = *options;
    brief.limit = options->limit == DEFAULT_LIMIT ? SAMPLED_ROWS_BESIDE_CALLS : options->limit;
    view_ranking(sampled, &brief, NULL, out);
    fputc('\n', out->stream);
    view_calls(traced, options, out);
}

uint64_t samples_in_percent(const struct selection *selection, double percent)
{
    return (uint64_t)ceil(MAX(percent, 0) * (double)selection->base_count / 100);
}
