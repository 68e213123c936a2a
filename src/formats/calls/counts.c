/* Emits what the nodes' counters have gained. */
#include "formats/calls/internal.h"

static bool is_folded(const struct call_node *node)
{
    return node->parent && node->parent->kind == JBI_KEY_FOLDED;
}

static uint64_t believed(struct calls_reader *reader, struct call_node *node, uint64_t figure)
{
    if (figure < CALLS_FIGURE_LIMIT)
        return figure;
    reader->damage.bad_figures += !node->has_bad_figure;
    node->has_bad_figure = true;
    return 0;
}

static uint64_t sum_of(const uint64_t counts[CALL_HOW_COUNT])
{
    return counts[0] + counts[1] + counts[2] + counts[3];
}

/* The ticks that tracing has added to it. */
static double cost_of(const struct calls_reader *reader, const struct call_node *node)
{
    return ((double)sum_of(node->counts) * reader->header.callee_cost +
            (double)node->child_entries * reader->header.caller_cost) /
           JBI_COST_UNITS_PER_TICK;
}

/* Times are converted as wholes, so rounding does not add up, and a better rate corrects them. */
static void add_times(struct calls_reader *reader, struct call_tree *tree, struct call_node *node,
                      uint64_t ticks, struct call_counts_event *event)
{
    if ((int64_t)ticks < 0 || !believed(reader, node, calls_duration_ns(reader, (double)ticks)))
        ticks = 0;
    uint64_t new_ticks = calls_advance(&node->ticks, ticks);
    tree->folded_ticks += is_folded(node) ? new_ticks : 0;
    if (!new_ticks && !sum_of(event->entries) && !reader->is_last)
        return;
    double cost = MAX(cost_of(reader, node) - (double)node->skipped_cost, 0);
    ticks = node->ticks - MIN(node->ticks, node->skipped_ticks);
    event->self_ns = calls_advance(&node->self_ns, calls_duration_ns(reader, (double)ticks));
    event->overhead_ns = calls_advance(&node->overhead_ns, calls_duration_ns(reader, cost));
}

static void emit_frame(struct calls_reader *reader, struct call_tree *tree, struct call_node *node,
                       const uint64_t gains[CALL_HOW_COUNT], uint64_t ticks)
{
    struct call_counts_event event = {.path = node->path};
    memcpy(event.entries, gains, sizeof event.entries);
    if (node->parent)
        node->parent->child_entries += sum_of(gains);
    if (is_folded(node) && node->kind != JBI_KEY_GC)
        reader->folded_calls += sum_of(gains);
    if (tree->is_timed)
        add_times(reader, tree, node, ticks, &event);
    if (sum_of(gains) || event.self_ns || event.overhead_ns)
        EMIT(reader->sink, EVENT_CALL_COUNTS, 0, .call_counts = event);
}

static void emit_node(struct calls_reader *reader, struct call_tree *tree, struct call_node *node,
                      uint64_t offset)
{
    struct jbi_node written;
    calls_load(reader, offset, &written, sizeof written);
    uint64_t gains[CALL_HOW_COUNT];
    for (size_t i = 0; i < COUNT_OF(gains); i++)
        gains[i] = calls_advance(&node->counts[i], believed(reader, node, written.counts[i]));

    if (calls_is_frame(node->kind))
        emit_frame(reader, tree, node, gains, written.ticks);
    else if (!sum_of(gains))
        return;
    else if (node->kind == JBI_KEY_EVENTS)
        EMIT(reader->sink, EVENT_CALL_COUNTS, 0,
             .call_counts = {node->path, .osr_count = gains[0], .deoptimization_count = gains[1]});
    else if (node->kind == JBI_KEY_ALLOCATION)
        EMIT(
            reader->sink, EVENT_ALLOCATIONS, 0,
            .allocations = {node->path, node->name, gains[0], gains[1], .avoided_count = gains[2]});
    else
        EMIT(reader->sink, EVENT_DEALLOCATIONS, 0,
             .deallocations = {reader->threads.items[tree->thread].id,
                               node->name,
                               {gains[0], gains[1], gains[2]}});
}

/* From the back, so that a node knows its children's entries. */
void calls_emit_counts(struct calls_reader *reader)
{
    for (size_t i = reader->blocks.count; i-- > 0;) {
        const struct node_block *block = &reader->blocks.items[i];
        for (size_t index = block->known_count; index-- > 0;) {
            struct call_node *node = &block->nodes[index];
            if (node->path && node->kind != JBI_KEY_FOLDED_TOTAL)
                emit_node(reader, &reader->trees.items[block->tree], node,
                          block->offset + index * sizeof(struct jbi_node));
        }
    }
}

/* The tree's innermost call, or NULL; and its ticks up to `end_ticks` that the writer has yet to
 * add. */
static struct call_node *find_open_call(const struct calls_reader *reader, uint32_t index,
                                        uint64_t end_ticks, uint64_t *ticks)
{
    const struct jbi_calls_header *header = &reader->header;
    if (header->paused_at_ticks)
        end_ticks = MIN(end_ticks, header->paused_at_ticks);
    struct jbi_tree_chunk written = calls_load_tree(reader, &reader->trees.items[index]);
    if (!reader->trees.items[index].is_timed || written.last_ticks < header->first.ticks ||
        written.last_ticks >= end_ticks)
        return NULL;
    *ticks = end_ticks - written.last_ticks;
    uint64_t paused_ticks = calls_advance(&written.paused_ticks, header->paused_ticks);
    *ticks -= MIN(*ticks, paused_ticks);
    return calls_frame_at(reader, written.current, index);
}

void calls_skip_times(struct calls_reader *reader, uint64_t end_ticks)
{
    for (uint32_t i = 0; i < reader->trees.count; i++) {
        uint64_t ticks = 0;
        struct call_node *node = find_open_call(reader, i, end_ticks, &ticks);
        if (node)
            node->skipped_ticks = ticks;
    }
    VEC_FOR (tree, reader->trees)
        tree->own_ticks = calls_load_tree(reader, tree).own_ticks;
    VEC_FOR (block, reader->blocks)
        for (struct call_node *node = block->nodes; node < block->nodes + block->known_count;
             node++) {
            node->skipped_ticks += node->ticks;
            node->skipped_cost = (uint64_t)MIN(cost_of(reader, node), (double)CALLS_FIGURE_LIMIT);
            node->self_ns = node->overhead_ns = 0;
        }
}

/* The library's own time is part of the thread's life, and all of it is overhead. */
static void emit_own_time(struct calls_reader *reader, struct call_tree *tree)
{
    uint64_t ticks = calls_advance(&tree->own_ticks, calls_load_tree(reader, tree).own_ticks);
    uint64_t own_ns = calls_duration_ns(reader, (double)ticks);
    if (tree->is_timed && tree->root_path && own_ns && own_ns < CALLS_FIGURE_LIMIT)
        EMIT(reader->sink, EVENT_CALL_COUNTS, 0,
             .call_counts = {tree->root_path, .self_ns = own_ns, .overhead_ns = own_ns});
}

void calls_credit_open_calls(struct calls_reader *reader, uint64_t end_ticks)
{
    for (uint32_t i = 0; i < reader->trees.count; i++) {
        emit_own_time(reader, &reader->trees.items[i]);
        uint64_t ticks = 0;
        const struct call_node *node = find_open_call(reader, i, end_ticks, &ticks);
        if (!node)
            continue;
        reader->trees.items[i].folded_ticks += is_folded(node) ? ticks : 0;
        ticks -= MIN(ticks, node->skipped_ticks - MIN(node->skipped_ticks, node->ticks));
        uint64_t self_ns = calls_duration_ns(reader, (double)ticks);
        if (self_ns && self_ns < CALLS_FIGURE_LIMIT)
            EMIT(reader->sink, EVENT_CALL_COUNTS, 0,
                 .call_counts = {node->path, .self_ns = self_ns});
    }
}

static uint64_t open_ticks(const struct calls_reader *reader, const struct call_tree *tree,
                           uint64_t offset)
{
    struct jbi_node written;
    calls_load(reader, offset, &written, sizeof written);
    uint64_t ticks = written.ticks + (written.counts[0] ? tree->folded_ticks : 0);
    return (int64_t)ticks < 0 ? 0 : MIN(ticks, tree->folded_ticks);
}

void calls_emit_folded_totals(struct calls_reader *reader)
{
    AUTO(free) uint64_t *folded_ns = xcalloc(reader->threads.count + 1, sizeof *folded_ns);
    VEC_FOR (tree, reader->trees)
        folded_ns[tree->thread] += calls_duration_ns(reader, (double)tree->folded_ticks);

    /* A thread may have several nodes for one function. */
    AUTO(vec) VEC(struct folded_total_event) totals = {0};
    CLEANUP(u64map_free) struct u64map places = {0};
    VEC_FOR (block, reader->blocks) {
        const struct call_tree *tree = &reader->trees.items[block->tree];
        for (size_t i = 0; tree->folded_ticks && i < block->known_count; i++) {
            const struct call_node *node = &block->nodes[i];
            if (!node->path || node->kind != JBI_KEY_FOLDED_TOTAL)
                continue;
            uint64_t *place = u64map_slot(&places, key_of_pair(tree->thread, node->parent->name));
            *place = *place ? *place : totals.count + 1;
            VEC_GROW_TO(totals, *place);
            struct folded_total_event *total = &totals.items[*place - 1];
            uint64_t ticks = open_ticks(reader, tree, block->offset + i * sizeof(struct jbi_node));
            uint64_t open_ns = total->open_ns + calls_duration_ns(reader, (double)ticks);
            *total = (struct folded_total_event){
                reader->threads.items[tree->thread].id, node->parent->name,
                MIN(open_ns, folded_ns[tree->thread]), folded_ns[tree->thread]};
        }
    }
    VEC_FOR (total, totals)
        EMIT(reader->sink, EVENT_FOLDED_TOTAL, 0, .folded_total = *total);
}
