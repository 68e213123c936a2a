/* Time that has only moved from one function to another.
 *
 * Where a JIT does not tell what it has inlined, a callee's time turns into its caller's own at a
 * moment that differs from run to run. That shows as a caller with other code than before, a callee
 * that comes and goes, and changes that cancel. */
#include "report/diff/comparison.h"

#include <math.h>

enum { MAX_INLINED_LEVELS = 8 };

#define SMALLEST_SHIFT 0.003
#define OTHER_SIZE 0.02
#define COMES_AND_GOES 0.25
#define VANISHES 0.3

static double shift_of(const struct comparison *comparison, uint32_t row, enum measure measure)
{
    return comparison_share(comparison, row, SIDE_NEW, measure) -
           comparison_share(comparison, row, SIDE_OLD, measure);
}

static bool vanishes(const struct comparison *comparison, uint32_t row)
{
    double old = comparison_share(comparison, row, SIDE_OLD, MEASURE_TOTAL);
    double new = comparison_share(comparison, row, SIDE_NEW, MEASURE_TOTAL);
    return fmin(old, new) < VANISHES * fmax(old, new);
}

static bool may_be_inlined(const struct comparison *comparison, uint32_t index)
{
    const struct match *match = &comparison->matching.matches.items[index];
    const struct diff_row *row = &comparison->rows[index];
    double old = comparison_share(comparison, index, SIDE_OLD, MEASURE_TOTAL);
    double new = comparison_share(comparison, index, SIDE_NEW, MEASURE_TOTAL);
    return match->on[SIDE_OLD].is_generated && match->on[SIDE_NEW].is_generated &&
           fmax(old, new) >= SMALLEST_SHIFT &&
           (vanishes(comparison, index) ||
            row->on[SIDE_OLD].rhythm[MEASURE_TOTAL].separation > COMES_AND_GOES ||
            row->on[SIDE_NEW].rhythm[MEASURE_TOTAL].separation > COMES_AND_GOES);
}

static bool has_other_code(const struct diff_row *row)
{
    double old = row->on[SIDE_OLD].body_size, new = row->on[SIDE_NEW].body_size;
    return fabs(new - old) > OTHER_SIZE * fmax(old, new);
}

static void offset(struct comparison *comparison, uint32_t caller, uint32_t callee)
{
    double gained = shift_of(comparison, caller, MEASURE_SELF);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double lost = -shift_of(comparison, callee, measure);
        double moved = gained * lost > 0 ? fmin(fabs(gained), fabs(lost)) : 0;
        comparison->rows[callee].moved[measure] += moved;
        if (measure == MEASURE_SELF || vanishes(comparison, caller))
            comparison->rows[caller].moved[measure] += moved;
    }
}

static void find_inlining(struct comparison *comparison)
{
    const struct call_node *nodes = comparison->tree.nodes.items;
    CLEANUP(u64map_free) struct u64map seen = {0};
    for (uint32_t i = 1; i < comparison->tree.nodes.count; i++) {
        uint32_t callee = nodes[i].label, at = nodes[i].parent;
        if (!may_be_inlined(comparison, callee))
            continue;
        for (size_t level = 0; level < MAX_INLINED_LEVELS && at; level++, at = nodes[at].parent) {
            uint32_t caller = nodes[at].label;
            if (caller != callee && has_other_code(&comparison->rows[caller]) &&
                fabs(shift_of(comparison, caller, MEASURE_SELF)) >= SMALLEST_SHIFT &&
                !(*u64map_slot(&seen, key_of_pair(caller, callee)))++)
                offset(comparison, caller, callee);
        }
    }
}

static bool is_generated(const struct comparison *comparison, uint32_t node)
{
    uint32_t row = comparison->tree.nodes.items[node].label;
    return match_function(&comparison->matching.matches.items[row])->is_generated;
}

/* Generated code may call its like through the runtime. The top if there is none. */
static uint32_t caller_of_its_kind(const struct comparison *comparison, uint32_t node)
{
    const struct call_node *nodes = comparison->tree.nodes.items;
    bool wanted = is_generated(comparison, node);
    uint32_t at = nodes[node].parent;
    for (size_t level = 0; at && is_generated(comparison, at) != wanted; level++)
        at = wanted && level < MAX_INLINED_LEVELS ? nodes[at].parent : CALL_TREE_TOP;
    return at;
}

/* A caller that came or went is no change as far as its callees ran without it too. */
static void find_wrappers(struct comparison *comparison, enum side side)
{
    const struct call_tree *tree = &comparison->tree;
    enum side other = side == SIDE_OLD ? SIDE_NEW : SIDE_OLD;
    AUTO(free) double *shares = xcalloc(tree->nodes.count, sizeof *shares);
    for (uint32_t i = (uint32_t)tree->nodes.count; --i;) {
        const struct call_node *node = &tree->nodes.items[i];
        for (enum work work = 0; work < WORK_COUNT; work++)
            shares[i] += (double)comparison->nodes[i].self[side][work] /
                         (double)comparison->selections[side]->count;
        shares[node->parent] += shares[i];
        uint32_t at =
            shares[i] >= SMALLEST_SHIFT ? caller_of_its_kind(comparison, i) : CALL_TREE_TOP;
        uint32_t caller = tree->nodes.items[at].label;
        if (!at || comparison_share(comparison, caller, other, MEASURE_TOTAL) >=
                       VANISHES * comparison_share(comparison, caller, side, MEASURE_TOTAL))
            continue;
        /* A callee that came or went with it passes on what its own callees did. */
        double elsewhere = comparison_share(comparison, node->label, other, MEASURE_TOTAL) +
                           comparison->rows[node->label].moved[MEASURE_TOTAL];
        comparison->rows[caller].moved[MEASURE_TOTAL] += fmin(shares[i], elsewhere);
    }
}

void comparison_find_moves(struct comparison *comparison)
{
    find_wrappers(comparison, SIDE_OLD);
    find_wrappers(comparison, SIDE_NEW);
    if (comparison->selections[SIDE_OLD]->metric == METRIC_SAMPLES)
        find_inlining(comparison);
}
