/* A flame graph. A box is a function on one call path, in the colour of its main tier there. */
#include "report/export/export.h"

#include "report/fields.h"
#include "report/flame/flame.h"
#include "report/report/report.h"
#include "runtimes/runtime.h"

/* The colours are those of web/base.css. The first also stands for the tiers that a JIT names
 * itself. */
static const struct flame_key tiers[] = {
    {TIER_JIT, 0x6dd0cf},     {TIER_INTERPRETED, 0xf4978e}, {TIER_BASELINE, 0xf8c35e},
    {TIER_MIDDLE, 0xcbdd6e},  {TIER_OPTIMIZED, 0x6fcf97},   {TIER_PRECOMPILED, 0xd9c3a0},
    {TIER_STUB, 0xc5b3f0},    {TIER_NATIVE, 0xa5c4ec},      {TIER_KERNEL, 0xa3adbd},
    {TIER_UNKNOWN, 0xd9dce1},
};

enum { TIER_COUNT = COUNT_OF(tiers) };

struct tier_amounts {
    uint64_t of[TIER_COUNT], inlined;
};

struct drawing {
    const struct selection *selection;
    struct call_tree tree;
    uint32_t *box_of; /* By node; 0 if it is not drawn. */
    VEC(struct tier_amounts) boxes;
    struct tier_amounts own; /* Of the innermost frames. */
};

static void drawing_free(struct drawing *drawing)
{
    call_tree_free(&drawing->tree);
    free(drawing->box_of);
    VEC_FREE(drawing->boxes);
}

static uint8_t tier_index(const char *tier)
{
    uint8_t index = TIER_COUNT - 1;
    while (index && strcmp(tiers[index].meaning, tier) != 0)
        index--;
    return index;
}

static void tally_tiers(struct drawing *drawing, const uint32_t *node_of, size_t depth)
{
    const struct selection *selection = drawing->selection;
    const struct profile *profile = selection->profile;
    drawing->box_of = xcalloc(drawing->tree.nodes.count, sizeof *drawing->box_of);
    uint32_t count = 1;
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(&drawing->tree, at));)
        drawing->box_of[at] = count++;
    VEC_GROW_TO(drawing->boxes, count);
    AUTO(free) uint8_t *tier_of = xcalloc(profile->frames.count, sizeof *tier_of);
    for (size_t i = 0; i < profile->frames.count; i++)
        tier_of[i] = tier_index(profile->frames.items[i].tier);
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        struct tier_amounts *box = &drawing->boxes.items[drawing->box_of[node_of[i]]];
        uint64_t amount = stack->depth > depth ? selection->self[i] : selection->total[i];
        box->of[tier_of[stack->frame]] += amount;
        box->inlined += profile->frames.items[stack->frame].inlined ? amount : 0;
        drawing->own.of[tier_of[stack->frame]] += selection->self[i];
    }
}

static void describe_tiers(const struct tier_amounts *amounts, uint64_t total,
                           struct flame_box *box)
{
    size_t most = 0;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        uint64_t amount = amounts->of[i];
        most = amount > amounts->of[most] ? i : most;
        if (amount == total)
            flame_detail(box, "%s", tiers[i].meaning);
        else if (amount)
            flame_detail(box, "%s %s", tiers[i].meaning, figure_percent(amount, total).text);
    }
    if (amounts->inlined)
        flame_detail(box, "inlined %s", figure_percent(amounts->inlined, total).text);
    box->colour = tiers[most].colour;
}

static void describe(void *context, uint32_t index, struct flame_box *box)
{
    const struct drawing *drawing = context;
    const struct profile *profile = drawing->selection->profile;
    const struct call_node *node = &drawing->tree.nodes.items[index];
    if (index == CALL_TREE_TOP)
        return;
    if (node->label >= profile->functions.count) {
        bool is_gap = node->label == call_label_count(profile);
        box->name = is_gap ? FLAME_GAP_NAME : call_label_function(profile, node->label).name;
        return;
    }
    const struct function *function = &profile->functions.items[node->label];
    box->name = function->name;
    if (node->self)
        flame_detail(box, "self %s", metric_figure(drawing->selection->metric, node->self).text);
    describe_tiers(&drawing->boxes.items[drawing->box_of[index]], node->total, box);
    AUTO(free) char *place = place_of(function);
    if (*place)
        flame_detail(box, "%s", place);
}

static char *summary_of(const struct selection *selection)
{
    if (selection->metric == METRIC_SAMPLES)
        return selection->count ? report_summary(selection)
                                : xstrdup("This profile has no samples");
    return xformat("Traced calls by %s: %s", metric_names[selection->metric],
                   metric_figure(selection->metric, selection->count).text);
}

struct error *export_svg(const struct selection *selection, const struct export_options *options,
                         FILE *out)
{
    const struct profile *profile = selection->profile;
    size_t depth = options->depth ? options->depth : FLAME_DEPTH;
    CLEANUP(drawing_free) struct drawing drawing = {.selection = selection};
    AUTO(free)
    uint32_t *node_of =
        call_tree_graft(&drawing.tree, selection, NULL, depth, call_label_count(profile));
    call_tree_weigh(&drawing.tree, selection, node_of);
    flame_arrange(&drawing.tree);
    tally_tiers(&drawing, node_of, depth);

    struct flame_key legend[TIER_COUNT];
    struct figure meanings[TIER_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        uint64_t own = drawing.own.of[i];
        bool is_drawn = false;
        VEC_FOR (box, drawing.boxes)
            is_drawn |= box->of[i] > 0;
        if (!is_drawn)
            continue;
        meanings[i] = figure_of("%s %s", tiers[i].meaning,
                                own ? figure_percent(own, selection->count).text : "");
        legend[count++] = (struct flame_key){meanings[i].text, tiers[i].colour};
    }
    AUTO(free) char *summary = summary_of(selection);
    flame_write(&(struct flame){*profile->command ? profile->command : "Flame graph", summary,
                                selection->metric, &drawing.tree, legend, count, describe,
                                &drawing},
                out);
    return NULL;
}
