#include "report/diff/comparison.h"

#include "report/ranking.h"
#include "report/top_rows.h"
#include "runtimes/runtime.h"

#include <math.h>

/* Rhythm is read from at most so many samples, and for functions with at least this part of all. */
enum { MAX_RHYTHM_SAMPLES = 1 << 16, SMALLEST_RHYTHM_PART = 500 };

/* With less of its time under generated code than this part, a program counts as native. */
enum { JIT_PART = 10 };

static void mark_outermost(struct comparison *comparison)
{
    struct call_tree *tree = &comparison->tree;
    struct call_node *nodes = tree->nodes.items;
    for (uint32_t i = (uint32_t)tree->nodes.count; --i;) {
        nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
        nodes[nodes[i].parent].first_child = i;
    }
    /* For each row, its last outermost node; for each depth, the node that the walk is under. */
    AUTO(free) uint32_t *last = xcalloc(comparison->row_count, sizeof *last);
    AUTO(vec) VEC(uint32_t) path = {0};
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(tree, at));) {
        const struct call_node *node = &nodes[at];
        VEC_GROW_TO(path, node->depth + 1);
        path.items[node->depth] = at;
        uint32_t outer = last[node->label];
        bool is_inner =
            outer && nodes[outer].depth < node->depth && path.items[nodes[outer].depth] == outer;
        last[node->label] = is_inner ? outer : at;
        const struct diff_node *parent = &comparison->nodes[node->parent];
        comparison->nodes[at].is_outermost = !is_inner;
        comparison->nodes[at].outermost_above =
            parent->is_outermost ? node->parent : parent->outermost_above;
    }
}

static enum work work_of(const char *tier)
{
    if (strcmp(tier, TIER_KERNEL) == 0)
        return WORK_KERNEL;
    if (strcmp(tier, TIER_NATIVE) == 0 || strcmp(tier, TIER_UNKNOWN) == 0)
        return WORK_RUNTIME;
    bool is_low = strcmp(tier, TIER_INTERPRETED) == 0 || strcmp(tier, TIER_BASELINE) == 0 ||
                  strcmp(tier, TIER_MIDDLE) == 0 || strcmp(tier, TIER_STUB) == 0;
    return is_low ? WORK_WARMING : WORK_SETTLED;
}

static void sort_work(struct comparison *comparison, enum side side, const uint32_t *node_of)
{
    const struct selection *selection = comparison->selections[side];
    const struct profile *profile = selection->profile;
    AUTO(free) bool *is_under_jit = xcalloc(profile->stacks.count, sizeof(bool));
    uint64_t under_jit = 0;
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        is_under_jit[i] = is_under_jit[profile->stacks.items[i].parent] ||
                          profile->functions.items[stack_function(profile, i)].is_generated;
        under_jit += is_under_jit[i] ? selection->self[i] : 0;
    }
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        if (!selection->self[i])
            continue;
        enum work work = work_of(profile->frames.items[profile->stacks.items[i].frame].tier);
        if (work == WORK_RUNTIME && under_jit < selection->count / JIT_PART)
            work = WORK_SETTLED;
        else if (work == WORK_RUNTIME && is_under_jit[i])
            work = WORK_WARMING;
        comparison->nodes[node_of[i]].self[side][work] += selection->self[i];
    }
}

static void add_amounts(struct comparison *comparison, enum side side, const uint32_t *node_of)
{
    const struct selection *selection = comparison->selections[side];
    const struct profile *profile = selection->profile;
    call_tree_weigh(&comparison->tree, selection, node_of);
    for (size_t i = 1; i < comparison->tree.nodes.count; i++) {
        const struct call_node *node = &comparison->tree.nodes.items[i];
        uint64_t *amount = comparison->rows[node->label].on[side].amount;
        amount[MEASURE_SELF] += node->self;
        amount[MEASURE_TOTAL] += comparison->nodes[i].is_outermost ? node->total : 0;
    }
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[i].frame];
        if (frame->code == NO_ID || !comparison->nodes[node_of[i]].is_outermost)
            continue;
        uint32_t label = comparison->tree.nodes.items[node_of[i]].label;
        struct row_side *row = &comparison->rows[label].on[side];
        row->body_size += (double)profile->codes.items[frame->code].size *
                          (double)selection->total[i] / (double)row->amount[MEASURE_TOTAL];
    }
}

static void add_tiers(struct comparison *comparison, enum side side)
{
    CLEANUP(ranking_free)
    struct ranking ranking = ranking_of(comparison->selections[side], BY_FUNCTION);
    VEC_FOR (ranked, ranking.rows) {
        struct row_side *row =
            &comparison->rows[comparison->matching.match_of[side][ranked->key]].on[side];
        for (uint32_t at = ranked->first_share; at; at = ranking.shares.items[at].next) {
            const struct tier_share *tier = &ranking.shares.items[at];
            double share = ranked->self ? (double)tier->self / (double)ranked->self
                                        : (double)tier->total / (double)ranked->total;
            if (share > row->tier_share) {
                row->tier = tier->tier;
                row->tier_share = share;
            }
        }
    }
}

typedef VEC(uint32_t) index_list;

/* The nodes of evenly spread samples, one thread after another. */
static index_list samples_in_order(struct comparison *comparison, enum side side,
                                   const struct sample_filter *filter, const uint32_t *node_of,
                                   size_t stride)
{
    const struct selection *selection = comparison->selections[side];
    const struct profile *profile = selection->profile;
    AUTO(free) uint64_t *next = xcalloc(profile->threads.count, sizeof *next);
    for (size_t i = 1; i < profile->threads.count; i++)
        next[i] = next[i - 1] + selection->by_thread[i - 1];
    index_list order = {0};
    VEC_GROW_TO(order, (selection->count + stride - 1) / stride);
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    VEC_FOR (sample, profile->samples) {
        if (!selection_keeps_sample(selection, filter, sample))
            continue;
        first_ns = MIN(first_ns, sample->time_ns);
        last_ns = MAX(last_ns, sample->time_ns);
        uint64_t place = next[sample->thread]++;
        if (place % stride == 0)
            order.items[place / stride] = node_of[sample->stack];
    }
    comparison->span_ns[side] = last_ns - first_ns;
    return order;
}

static void add_rhythms(struct comparison *comparison, enum side side,
                        const struct sample_filter *filter, const uint32_t *node_of)
{
    uint64_t whole = comparison->selections[side]->count;
    size_t stride = whole / MAX_RHYTHM_SAMPLES + 1;
    AUTO(vec) index_list order = samples_in_order(comparison, side, filter, node_of, stride);
    AUTO(free) index_list(*places)[MEASURE_COUNT] = xcalloc(comparison->row_count, sizeof *places);
    const struct call_node *nodes = comparison->tree.nodes.items;
    for (uint32_t i = 0; i < order.count; i++) {
        VEC_PUSH(places[nodes[order.items[i]].label][MEASURE_SELF], i);
        for (uint32_t at = order.items[i]; at; at = comparison->nodes[at].outermost_above) {
            uint64_t total = comparison->rows[nodes[at].label].on[side].amount[MEASURE_TOTAL];
            if (comparison->nodes[at].is_outermost && total >= whole / SMALLEST_RHYTHM_PART &&
                total < whole)
                VEC_PUSH(places[nodes[at].label][MEASURE_TOTAL], i);
        }
    }
    for (size_t row = 0; row < comparison->row_count; row++) {
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            AUTO(vec) index_list own = places[row][measure];
            struct rhythm rhythm = rhythm_of(own.items, own.count, order.count);
            /* Leaving samples out hides their rhythm, and thins their bursts. */
            if (stride > 1)
                rhythm.dispersion = 1 + fmax(rhythm.dispersion - 1.5, 0) * (double)stride;
            comparison->rows[row].on[side].rhythm[measure] = rhythm;
        }
    }
}

struct comparison comparison_of(const struct selection *const selections[SIDE_COUNT],
                                const struct sample_filter *filter)
{
    const struct profile *profiles[] = {selections[SIDE_OLD]->profile,
                                        selections[SIDE_NEW]->profile};
    struct comparison comparison = {.selections = {selections[SIDE_OLD], selections[SIDE_NEW]},
                                    .matching = matching_of(profiles)};
    comparison.row_count = comparison.matching.matches.count;
    comparison.rows = xcalloc(comparison.row_count, sizeof *comparison.rows);
    uint32_t *node_of[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        node_of[side] = call_tree_graft(&comparison.tree, selections[side],
                                        comparison.matching.match_of[side], NO_LIMIT, NO_ID);
    comparison.nodes = xcalloc(comparison.tree.nodes.count, sizeof *comparison.nodes);
    mark_outermost(&comparison);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        sort_work(&comparison, side, node_of[side]);
        add_amounts(&comparison, side, node_of[side]);
        add_tiers(&comparison, side);
        if (selections[side]->metric == METRIC_SAMPLES)
            add_rhythms(&comparison, side, filter, node_of[side]);
        free(node_of[side]);
    }
    comparison_find_moves(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    matching_free(&comparison->matching);
    call_tree_free(&comparison->tree);
    free(comparison->rows);
    free(comparison->nodes);
}
