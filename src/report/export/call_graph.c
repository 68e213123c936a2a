#include "report/export/call_graph.h"

#include "base/sort.h"

struct graph_builder {
    const struct export_tree *tree;
    struct call_graph graph;
    struct u64map edge_index;
    uint32_t thread_as_caller;
    uint32_t *open_calls;     /* For each function. */
    VEC(uint32_t) open_edges; /* By depth. */
};

static size_t find_column(const struct call_graph *graph, struct cost_column wanted)
{
    size_t at = 0;
    while (at < graph->column_count &&
           (graph->columns[at].metric != wanted.metric || graph->columns[at].tier != wanted.tier ||
            graph->columns[at].is_waiting != wanted.is_waiting))
        at++;
    return at;
}

static void add_column(struct call_graph *graph, struct cost_column column)
{
    if (find_column(graph, column) == graph->column_count)
        graph->columns[graph->column_count++] = column;
}

static void choose_columns(struct call_graph *graph, const struct tracks *tracks)
{
    add_column(graph, (struct cost_column){.metric = tracks->selection->metric});
    for (enum metric metric = METRIC_SAMPLES; metric < METRIC_COUNT; metric++)
        if (tracks->totals[metric])
            add_column(graph, (struct cost_column){.metric = metric});
    if (tracks->totals[METRIC_SAMPLES] && tracks->profile->counts_waiting)
        add_column(graph, (struct cost_column){METRIC_SAMPLES, .is_waiting = true});
    size_t limit = graph->column_count + MAX_TIER_COLUMNS;
    VEC_FOR (track, tracks->all)
        VEC_FOR (run, track->runs)
            if (track->metric == METRIC_SAMPLES && graph->column_count < limit)
                add_column(graph, (struct cost_column){
                                      METRIC_SAMPLES,
                                      .tier = node_frame(&tracks->tree, run->node)->tier,
                                  });
}

static uint32_t edge_from(struct graph_builder *builder, uint32_t node, uint32_t callee)
{
    struct call_graph *graph = &builder->graph;
    bool is_thread = node == EXPORT_TOP;
    uint32_t frame = builder->tree->nodes.items[node].frame;
    uint32_t place = is_thread ? ~builder->thread_as_caller : frame;
    uint64_t *slot = u64map_slot(&builder->edge_index, key_of_pair(place, callee));
    if (!*slot) {
        uint32_t caller =
            is_thread ? builder->thread_as_caller : node_frame(builder->tree, node)->function;
        VEC_PUSH(graph->edges,
                 (struct graph_edge){caller, frame, callee, .row = (uint32_t)graph->edges.count});
        VEC_GROW_TO(graph->costs, graph->edges.count * graph->column_count);
        *slot = graph->edges.count;
    }
    return (uint32_t)*slot - 1;
}

/* A call costs what the totals grow by while it is open. */
static void visit_call(void *context, uint32_t index, bool is_entry,
                       uint64_t at __attribute__((unused)))
{
    struct graph_builder *builder = context;
    struct call_graph *graph = &builder->graph;
    uint32_t function = node_frame(builder->tree, index)->function;
    if (is_entry)
        VEC_PUSH(builder->open_edges,
                 edge_from(builder, builder->tree->nodes.items[index].parent, function));
    uint32_t edge = builder->open_edges.items[builder->open_edges.count - 1];
    builder->open_edges.count -= !is_entry;
    if (is_entry ? builder->open_calls[function]++ : --builder->open_calls[function])
        return;
    uint64_t *costs = &graph->costs.items[edge * graph->column_count];
    for (size_t i = 0; i < graph->column_count; i++)
        costs[i] += is_entry ? -graph->totals[i] : graph->totals[i];
}

static void add_cost(struct call_graph *graph, uint32_t edge, struct cost_column column,
                     uint64_t weight)
{
    size_t at = find_column(graph, column);
    if (at == graph->column_count)
        return;
    graph->costs.items[edge * graph->column_count + at] += weight;
    graph->totals[at] += weight;
}

static void add_track(struct graph_builder *builder, const struct track *track)
{
    struct call_graph *graph = &builder->graph;
    struct tree_walk walk = {builder->tree, visit_call, .context = builder};
    builder->thread_as_caller = (uint32_t)builder->tree->functions.count + track->thread;
    VEC_FOR (run, track->runs) {
        tree_walk_to(&walk, run->node, 0);
        uint32_t own = edge_from(builder, run->node, NO_ID);
        add_cost(graph, own, (struct cost_column){.metric = track->metric}, run->weight);
        if (track->metric == METRIC_CALLS)
            graph->edges.items[builder->open_edges.items[builder->open_edges.count - 1]].calls +=
                run->weight;
        if (track->metric != METRIC_SAMPLES)
            continue;
        const char *tier = node_frame(builder->tree, run->node)->tier;
        add_cost(graph, own, (struct cost_column){METRIC_SAMPLES, .tier = tier}, run->weight);
        if (run->kind)
            add_cost(graph, own, (struct cost_column){METRIC_SAMPLES, .is_waiting = true},
                     run->weight);
    }
    tree_walk_end(&walk, 0);
}

struct call_graph call_graph_of(struct tracks *tracks)
{
    AUTO(free) uint32_t *open_calls = xcalloc(tracks->tree.functions.count, sizeof *open_calls);
    struct graph_builder builder = {&tracks->tree, .open_calls = open_calls};
    VEC_FOR (track, tracks->all)
        track_merge(track);
    choose_columns(&builder.graph, tracks);
    VEC_FOR (track, tracks->all)
        add_track(&builder, track);
    u64map_free(&builder.edge_index);
    VEC_FREE(builder.open_edges);
    VEC_SORT_BY(builder.graph.edges, .caller);
    return builder.graph;
}

void call_graph_free(struct call_graph *graph)
{
    VEC_FREE(graph->edges);
    VEC_FREE(graph->costs);
}
