#include "report/diff/remainder.h"

/* Adds a node's own samples to what is left, or with a `sign` of -1 takes them out. `below` has the
 * sums that the walk, which goes backwards, has not yet passed to their parents. */
static void move_node(struct remainder *left, uint32_t index, bool is_moved, double sign,
                      struct diff_tally *below)
{
    const struct call_node *node = &left->comparison->tree.nodes.items[index];
    const struct diff_node *facts = &left->comparison->nodes[index];
    if (is_moved) {
        struct diff_tally own;
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            for (enum work work = 0; work < WORK_COUNT; work++)
                own.of[side][work] = (double)facts->self[side][work] / left->quantum;
        }
        diff_tally_add(&below[index], &own, 1);
        diff_tally_add(&left->rows[node->label][MEASURE_SELF], &own, sign);
        diff_tally_add(&left->all, &own, sign);
    }
    if (facts->is_outermost)
        diff_tally_add(&left->rows[node->label][MEASURE_TOTAL], &below[index], sign);
    diff_tally_add(&below[node->parent], &below[index], 1);
}

static void add_up_rivals(struct remainder *left)
{
    const struct matching *matching = &left->comparison->matching;
    memset(left->rivals, 0, (matching->namesakes_count + 1) * sizeof *left->rivals);
    for (size_t row = 0; row < matching->matches.count; row++) {
        uint32_t namesakes = matching->matches.items[row].namesakes;
        for (enum measure measure = 0; namesakes && measure < MEASURE_COUNT; measure++)
            diff_tally_add(&left->rivals[namesakes][measure], &left->rows[row][measure], 1);
    }
}

struct part {
    uint32_t row;
    enum measure measure;
};

/* Takes a part's samples out. With NULL, puts all in. */
static void update(struct remainder *left, const struct part *taken)
{
    const struct call_tree *tree = &left->comparison->tree;
    AUTO(free) bool *is_reached = xcalloc(tree->nodes.count, sizeof(bool));
    AUTO(free) bool *has_moves = xcalloc(tree->nodes.count, sizeof(bool));
    AUTO(free) struct diff_tally *below = xcalloc(tree->nodes.count, sizeof *below);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        is_reached[i] = !taken || node->label == taken->row ||
                        (taken->measure == MEASURE_TOTAL && is_reached[node->parent]);
    }
    for (uint32_t i = (uint32_t)tree->nodes.count; --i;) {
        bool is_moved = is_reached[i] && !left->is_aside[i];
        if (!is_moved && !has_moves[i])
            continue;
        left->is_aside[i] |= is_moved && taken;
        has_moves[tree->nodes.items[i].parent] = true;
        move_node(left, i, is_moved, taken ? -1 : 1, below);
    }
    add_up_rivals(left);
}

struct remainder remainder_new(const struct comparison *comparison, double quantum)
{
    struct remainder left = {
        comparison,
        quantum,
        .is_aside = xcalloc(comparison->tree.nodes.count, sizeof(bool)),
        .rows = xcalloc(comparison->row_count, sizeof *left.rows),
        .rivals = xcalloc(comparison->matching.namesakes_count + 1, sizeof *left.rivals),
    };
    update(&left, NULL);
    return left;
}

void remainder_set_aside(struct remainder *left, uint32_t row, enum measure measure)
{
    update(left, &(struct part){row, measure});
}

void remainder_free(struct remainder *left)
{
    free(left->is_aside);
    free(left->rows);
    free(left->rivals);
}
