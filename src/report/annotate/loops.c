/* Not every jump backward is a loop: slow paths lie at the end of a body, and jump back into it.
 * A depth-first walk tells them apart, since only a loop leads to a row that it is still inside.
 * The loop is then all that reaches its head again without leaving it. */
#include "base/sort.h"
#include "report/annotate/listing.h"

/* Loops nest, so finding their rows could take the square of a body's size. */
enum { MAX_STEPS_A_ROW = 256 };

struct node {
    uint32_t entered, left;             /* On the walk's clock. 0 is not yet. */
    uint32_t first_source, next_source; /* Rows that jump to the same row, plus 1. */
    uint32_t loop; /* The head of the last loop that it was found in, plus 1. */
};

struct stop {
    uint32_t row;
    uint32_t last_jump_back; /* On the way here, or NO_ID. */
    uint32_t ways_tried;
};

/* A loop that is entered at its test is closed by falling through, so `tail` need not be `jump`. */
struct cycle {
    uint32_t head, tail, jump;
};

struct graph {
    row_list *rows;
    struct node *nodes;
    VEC(struct stop) path;
    VEC(struct cycle) cycles;
    VEC(uint32_t) members;
    uint32_t clock;
    size_t steps;
};

static bool goes_on(const struct row *row)
{
    return row->decoded.flow != FLOW_JUMP && row->decoded.flow != FLOW_STOP;
}

static uint32_t way_on(const row_list *rows, uint32_t index, uint32_t way)
{
    const struct row *row = &rows->items[index];
    if (way)
        return row->is_data ? NO_ID : row->target_row;
    return goes_on(row) && index + 1 < rows->count ? index + 1 : NO_ID;
}

static void enter(struct graph *graph, uint32_t row, uint32_t jump_back)
{
    graph->nodes[row].entered = ++graph->clock;
    VEC_PUSH(graph->path, (struct stop){row, jump_back, 0});
}

static void find_cycles(struct graph *graph, uint32_t start)
{
    for (enter(graph, start, NO_ID); graph->path.count;) {
        struct stop *stop = &graph->path.items[graph->path.count - 1];
        if (stop->ways_tried == 2) {
            graph->nodes[stop->row].left = graph->clock;
            graph->path.count--;
            continue;
        }
        uint32_t next = way_on(graph->rows, stop->row, stop->ways_tried++);
        if (next == NO_ID)
            continue;
        uint32_t jump_back = next <= stop->row ? stop->row : stop->last_jump_back;
        if (!graph->nodes[next].entered)
            enter(graph, next, jump_back);
        else if (!graph->nodes[next].left && jump_back != NO_ID)
            VEC_PUSH(graph->cycles, (struct cycle){next, stop->row, jump_back});
    }
}

static void add_member(struct graph *graph, uint32_t head, uint32_t row)
{
    struct node *node = &graph->nodes[row];
    if (node->loop == head + 1 || node->entered < graph->nodes[head].entered ||
        node->entered > graph->nodes[head].left)
        return;
    node->loop = head + 1;
    VEC_PUSH(graph->members, row);
}

/* Returns the loop's samples. */
static uint64_t find_members(struct graph *graph, const struct cycle *cycles, size_t count)
{
    const struct row *rows = graph->rows->items;
    uint32_t head = cycles->head;
    graph->members.count = 0;
    add_member(graph, head, head);
    for (size_t i = 0; i < count; i++)
        add_member(graph, head, cycles[i].tail);
    uint64_t samples = rows[head].self + rows[head].in_calls;
    for (size_t i = 1; i < graph->members.count; i++) {
        uint32_t row = graph->members.items[i];
        samples += rows[row].self + rows[row].in_calls;
        if (row && goes_on(&rows[row - 1]))
            add_member(graph, head, row - 1);
        for (uint32_t at = graph->nodes[row].first_source; at;
             at = graph->nodes[at - 1].next_source)
            add_member(graph, head, at - 1);
    }
    graph->steps += graph->members.count;
    return samples;
}

/* Of a loop's jumps back, the one that spans the most of it and the least of anything else. */
static void mark_loop(struct graph *graph, const struct cycle *cycles, size_t count)
{
    uint64_t samples = find_members(graph, cycles, count);
    struct row *rows = graph->rows->items, *best = NULL;
    int64_t best_fit = 0;
    for (size_t i = 0; i < count && graph->steps / MAX_STEPS_A_ROW < graph->rows->count; i++) {
        uint32_t jump = cycles[i].jump;
        int64_t fit = 0;
        for (uint32_t row = rows[jump].target_row; row <= jump; row++, graph->steps++)
            fit += graph->nodes[row].loop == cycles->head + 1 ? 1 : -1;
        if (!best || fit > best_fit) {
            best = &rows[jump];
            best_fit = fit;
        }
    }
    if (best) {
        best->closes_loop = true;
        best->loop_samples = samples;
    }
}

void listing_find_loops(struct listing *listing)
{
    row_list *rows = &listing->rows;
    AUTO(free) struct node *nodes = xcalloc(rows->count, sizeof *nodes);
    struct graph graph = {rows, .nodes = nodes};
    for (uint32_t i = 0; i < rows->count; i++) {
        uint32_t target = way_on(rows, i, 1);
        if (target != NO_ID) {
            nodes[i].next_source = nodes[target].first_source;
            nodes[target].first_source = i + 1;
        }
        if (!nodes[i].entered)
            find_cycles(&graph, i);
    }
    VEC_SORT_BY(graph.cycles, .head);
    const struct cycle *cycles = graph.cycles.items;
    for (size_t start = 0, end;
         start < graph.cycles.count && graph.steps / MAX_STEPS_A_ROW < rows->count; start = end) {
        end = COUNT_UP_TO(cycles, graph.cycles.count, .head, cycles[start].head);
        mark_loop(&graph, cycles + start, end - start);
    }
    VEC_FREE(graph.path);
    VEC_FREE(graph.cycles);
    VEC_FREE(graph.members);
}
