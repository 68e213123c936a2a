/* Where a JIT does not tell what it has inlined, a callee's time turns into its caller's own at a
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

static bool may_be_inlined(const struct comparison *comparison, uint32_t index)
{
    const struct match *match = &comparison->matching.matches.items[index];
    const struct diff_row *row = &comparison->rows[index];
    double old = comparison_share(comparison, index, SIDE_OLD, MEASURE_TOTAL);
    double new = comparison_share(comparison, index, SIDE_NEW, MEASURE_TOTAL);
    return match->on[SIDE_OLD].is_generated && match->on[SIDE_NEW].is_generated &&
           fmax(old, new) >= SMALLEST_SHIFT &&
           (fmin(old, new) < VANISHES * fmax(old, new) ||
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
        if (measure == MEASURE_SELF)
            comparison->rows[caller].moved[measure] += moved;
    }
}

void comparison_find_inlining(struct comparison *comparison)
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
