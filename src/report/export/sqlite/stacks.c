/* Functions, and the stacks and samples that go through them. */
#include "base/progress.h"
#include "base/sort.h"
#include "report/call_tree.h"
#include "report/export/sqlite/tables.h"
#include "report/ranking.h"
#include "report/top_rows.h"

static void add_functions(const struct sqlite_export *export)
{
    const struct selection *samples = export->selections[METRIC_SAMPLES];
    CLEANUP(ranking_free)
    struct ranking ranking = samples ? ranking_of(samples, BY_FUNCTION) : (struct ranking){0};
    VEC_GROW_TO(ranking.rows, export->profile->functions.count);
    for (size_t i = 0; i < export->profile->functions.count; i++) {
        const struct function *function = &export->profile->functions.items[i];
        ADD_ROW(export->database, "functions", number_cell(i), text_cell(function->name),
                text_cell(function->file), nonzero_cell(function->line),
                nonzero_cell(function->column), text_cell(function->library),
                number_cell(function->is_named), number_cell(function->is_generated),
                number_cell(ranking.rows.items[i].self), number_cell(ranking.rows.items[i].total));
    }
}

/* The caller frees the flags. */
static bool *find_used_stacks(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    const struct selection *samples = export->selections[METRIC_SAMPLES];
    bool *is_used = xcalloc(profile->stacks.count, sizeof *is_used);
    VEC_FOR (path, profile->calls.paths)
        is_used[path->stack] |= sqlite_keeps_path(export, path);
    VEC_FOR (thread, profile->calls.threads)
        if (thread->facts.origin != NO_ID)
            is_used[profile->calls.paths.items[thread->facts.origin].stack] = true;
    for (size_t i = profile->stacks.count; i-- > STACK_ROOT_COUNT;) {
        is_used[i] |= samples && samples->self[i];
        is_used[profile->stacks.items[i].parent] |= is_used[i];
    }
    return is_used;
}

static void add_frame(const struct sqlite_export *export, uint32_t index)
{
    const struct frame *frame = &export->profile->frames.items[index];
    bool is_sampled = index < export->profile->calls.first_frame;
    ADD_ROW(export->database, "frames", number_cell(index), number_cell(frame->function),
            text_cell(is_sampled ? frame->tier : NULL), text_cell(frame->file),
            nonzero_cell(frame->line), number_cell(frame->inlined != 0), id_cell(frame->code),
            id_cell(frame->module), number_cell_if(is_sampled, frame->offset));
}

static void add_stacks_and_frames(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    const struct selection *samples = export->selections[METRIC_SAMPLES];
    AUTO(free) bool *is_used = find_used_stacks(export);
    AUTO(free) bool *is_used_frame = xcalloc(profile->frames.count, sizeof *is_used_frame);
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        if (!is_used[i])
            continue;
        is_used_frame[stack->frame] = true;
        ADD_ROW(export->database, "stacks", number_cell(i), stack_cell(stack->parent),
                number_cell(stack->frame), number_cell(stack_function(profile, i)),
                number_cell(stack->depth), number_cell(stack->root == ROOT_CUT),
                number_cell(samples ? samples->self[i] : 0),
                number_cell(samples ? samples->total[i] : 0));
    }
    for (uint32_t i = 0; i < profile->frames.count; i++)
        if (is_used_frame[i])
            add_frame(export, i);
}

struct edge {
    uint64_t ends; /* The caller and the callee. */
    uint64_t amounts[METRIC_CALLS + 1];
    uint32_t open_count;
};

struct edges {
    VEC(struct edge) all;
    struct u64map places; /* By their ends; plus 1. */
};

static uint32_t find_edge(struct edges *edges, uint32_t caller, uint32_t callee)
{
    uint64_t *place = u64map_slot(&edges->places, key_of_pair(caller, callee));
    if (!*place) {
        VEC_PUSH(edges->all, (struct edge){.ends = key_of_pair(caller, callee)});
        *place = edges->all.count;
    }
    return (uint32_t)(*place - 1);
}

/* Where a recursion makes the same call again, that adds to its calls but not to its time. */
static void weigh_edges(struct edges *edges, const struct selection *selection)
{
    size_t function_count = selection->profile->functions.count;
    AUTO(free) uint32_t *labels = xcalloc(function_count, sizeof *labels);
    for (uint32_t i = 0; i < function_count; i++)
        labels[i] = i;
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_exact(selection, labels);
    call_tree_arrange(&tree, (struct call_tree_bounds){0}, NO_LIMIT);

    AUTO(vec) VEC(uint32_t) open = {0}; /* The edge into each node on the way, or NO_ID. */
    for (uint32_t at = CALL_TREE_TOP;;) {
        at = call_tree_next(&tree, at);
        const struct call_node *node = &tree.nodes.items[at];
        while (open.count && open.count >= node->depth)
            if (open.items[--open.count] != NO_ID)
                edges->all.items[open.items[open.count]].open_count--;
        if (at == CALL_TREE_TOP)
            return;
        uint32_t caller = node->depth > 1 ? tree.nodes.items[node->parent].label : NO_ID;
        uint32_t place = caller < function_count ? find_edge(edges, caller, node->label) : NO_ID;
        VEC_PUSH(open, place);
        if (place == NO_ID)
            continue;
        struct edge *edge = &edges->all.items[place];
        uint64_t time = edge->open_count++ ? 0 : node->total;
        edge->amounts[selection->metric] += selection->metric == METRIC_CALLS ? node->self : time;
    }
}

static void add_edges(const struct sqlite_export *export)
{
    struct edges edges = {0};
    for (enum metric metric = METRIC_SAMPLES; metric <= METRIC_CALLS; metric++)
        if (export->selections[metric])
            weigh_edges(&edges, export->selections[metric]);
    u64map_free(&edges.places);
    VEC_SORT_BY(edges.all, .ends);
    VEC_FOR (edge, edges.all)
        ADD_ROW(export->database, "edges", number_cell(edge->ends >> 32),
                number_cell((uint32_t)edge->ends), number_cell(edge->amounts[METRIC_SAMPLES]),
                number_cell(edge->amounts[METRIC_TIME]), number_cell(edge->amounts[METRIC_CALLS]));
    VEC_FREE(edges.all);
}

void sqlite_add_stacks(const struct sqlite_export *export)
{
    add_functions(export);
    add_stacks_and_frames(export);
    add_edges(export);
}

void sqlite_add_samples(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    const struct selection *selection = export->selections[METRIC_SAMPLES];
    PROGRESS("storing the samples");
    for (size_t i = 0; selection && i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint64_t time_ns = elapsed_ns(profile, sample->time_ns);
        progress_at(i, profile->samples.count);
        if (!selection_keeps_sample(selection, export->filter, sample))
            continue;
        bool may_be_inferred = i < profile->inferred_frames.count;
        ADD_ROW(export->database, "samples", number_cell(time_ns), number_cell(sample->thread),
                number_cell(sample->stack), number_cell(sample->is_waiting),
                number_cell(may_be_inferred ? profile->inferred_frames.items[i] : 0));
    }
}
