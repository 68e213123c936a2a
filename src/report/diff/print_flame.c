/* The new profile's flame graph. Only what has changed beyond noise has a colour. */
#include "report/diff/print.h"

#include "report/fields.h"
#include "report/flame/flame.h"

#include <math.h>

enum { PLAIN = 0xe4e8ec, RED = 0xf2695f, BLUE = 0x5c9ff0 };

struct drawing {
    const struct diff_view *view;
    struct call_tree tree;
    uint64_t *old_totals; /* By node, */
    double *excesses;     /* as is this: in new amounts, of the changed functions at or below it. */
};

static uint32_t tint(uint32_t colour, double strength)
{
    uint32_t mixed = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double from = PLAIN >> shift & 0xff, to = colour >> shift & 0xff;
        mixed |= (uint32_t)lround(from + (to - from) * strength) << shift;
    }
    return mixed;
}

static const struct diff_row *changed_row(const struct diff_view *view, uint32_t label)
{
    const struct comparison *comparison = view->comparison;
    return label < comparison->row_count && is_change(comparison->rows[label].verdict) &&
                   diff_row_is_wanted(comparison, view->judgement->name, label)
               ? &comparison->rows[label]
               : NULL;
}

static void describe(void *context, uint32_t index, struct flame_box *box)
{
    const struct drawing *drawing = context;
    const struct diff_view *view = drawing->view;
    const struct call_node *node = &drawing->tree.nodes.items[index];
    const struct diff_row *row = changed_row(view, node->label);
    double excess = drawing->excesses[index], part = fmin(fabs(excess) / (double)node->total, 1);
    double strength = row ? 0.6 + 0.4 * sqrt(part) : 0.5 * sqrt(part);
    box->colour = tint((row ? row->cost : excess) > 0 ? RED : BLUE, strength);
    flame_detail(box, "%s before, %s now",
                 diff_amount(view, SIDE_OLD, drawing->old_totals[index]).text,
                 diff_amount(view, SIDE_NEW, node->total).text);
    if (row)
        flame_detail(box, "%s %s", diff_verdict_word(view, row->verdict),
                     isfinite(row->change) ? figure_change(row->change).text : "");
    if (index == CALL_TREE_TOP)
        return;
    if (node->label == view->comparison->row_count) {
        box->name = FLAME_GAP_NAME;
        return;
    }
    const struct function *function =
        match_function(&view->comparison->matching.matches.items[node->label]);
    AUTO(free) char *place = place_of(function);
    box->name = function->name;
    if (*place)
        flame_detail(box, "%s", place);
}

static void weigh(struct drawing *drawing, uint32_t *const node_of[SIDE_COUNT])
{
    const struct diff_view *view = drawing->view;
    const struct judgement *judgement = view->judgement;
    const struct call_node *nodes = drawing->tree.nodes.items;
    size_t count = drawing->tree.nodes.count;
    AUTO(free) uint64_t *old_selves = xcalloc(count, sizeof *old_selves);
    call_tree_weigh(&drawing->tree, view->comparison->selections[SIDE_OLD], node_of[SIDE_OLD]);
    for (size_t i = 0; i < count; i++) {
        old_selves[i] = nodes[i].self;
        drawing->old_totals[i] = nodes[i].total;
    }
    call_tree_weigh(&drawing->tree, view->comparison->selections[SIDE_NEW], node_of[SIDE_NEW]);
    double scale = (1 + judgement->rest) * judgement->unit[SIDE_OLD] / judgement->unit[SIDE_NEW];
    for (size_t i = count; --i;) {
        const struct diff_row *row = changed_row(view, nodes[i].label);
        if (row && row->measure == MEASURE_TOTAL)
            drawing->excesses[i] = (double)nodes[i].total - scale * (double)drawing->old_totals[i];
        else if (row)
            drawing->excesses[i] += (double)nodes[i].self - scale * (double)old_selves[i];
        drawing->excesses[nodes[i].parent] += drawing->excesses[i];
    }
}

void diff_write_flame(const struct diff_view *view, FILE *out)
{
    const struct comparison *comparison = view->comparison;
    struct drawing drawing = {.view = view};
    uint32_t *node_of[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        node_of[side] = call_tree_graft(&drawing.tree, comparison->selections[side],
                                        comparison->matching.match_of[side], FLAME_DEPTH,
                                        (uint32_t)comparison->row_count);
    drawing.old_totals = xcalloc(drawing.tree.nodes.count, sizeof *drawing.old_totals);
    drawing.excesses = xcalloc(drawing.tree.nodes.count, sizeof *drawing.excesses);
    weigh(&drawing, node_of);
    flame_arrange(&drawing.tree);

    const struct flame_key legend[] = {
        {diff_verdict_word(view, VERDICT_MORE), RED},
        {diff_verdict_word(view, VERDICT_LESS), BLUE},
        {"paler: in what it calls", tint(RED, 0.2)},
        {view->judgement->is_exact ? "the same" : "within noise", PLAIN},
    };
    AUTO(free) char *heading = xformat("%s → %s", view->paths[SIDE_OLD], view->paths[SIDE_NEW]);
    AUTO(free) char *conclusion = diff_conclusion(view);
    AUTO(free) char *summary = xformat("%s Widths are the new profile's.", conclusion);
    flame_write(&(struct flame){heading, summary, comparison->selections[SIDE_NEW]->metric,
                                &drawing.tree, legend, COUNT_OF(legend), describe, &drawing},
                out);
    free(node_of[SIDE_OLD]);
    free(node_of[SIDE_NEW]);
    free(drawing.old_totals);
    free(drawing.excesses);
    call_tree_free(&drawing.tree);
}
