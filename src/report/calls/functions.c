#include "report/calls/functions.h"

#include "report/ranking.h"

/* A stack under the folded frame names only the innermost call. The profiler kept count of what was
 * open meanwhile. */
static void correct_for_folding(struct function_calls *rows, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        if (is_folded_stack(profile, i)) {
            uint64_t *total = &rows[stack_function(profile, i)].total;
            *total -= MIN(*total, selection->total[i]);
        }
    }
    VEC_FOR (total, profile->calls.folded_totals) {
        if (selection->keeps_thread[total->thread])
            rows[total->function].total += total->total_ns;
    }
    for (size_t i = 0; i < profile->functions.count; i++)
        rows[i].total = MAX(MIN(rows[i].total, selection->base_count), rows[i].self);
}

function_calls_list function_calls_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(selection, BY_FUNCTION);
    function_calls_list list = {0};
    VEC_FOR (row, ranking.rows)
        VEC_PUSH(list, (struct function_calls){
                           .self = row->self, .total = row->total, .function = row->key});
    if (!list.count)
        return list;
    VEC_FOR (path, profile->calls.paths) {
        uint32_t function = path_function(profile, path);
        if (function != NO_ID && keeps_path(selection, path))
            call_sums_add(&list.items[function].sums, profile, path);
    }
    if (selection->metric == METRIC_TIME && profile->calls.folded_function != NO_ID)
        correct_for_folding(list.items, selection);
    size_t kept = 0;
    VEC_FOR (row, list) {
        if (row->sums.calls || row->total || row->sums.osr_count || row->sums.deoptimization_count)
            list.items[kept++] = *row;
    }
    list.count = kept;
    return list;
}
