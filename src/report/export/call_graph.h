/* Tracks as a graph: what each place in a function costs by itself, and through each callee. */
#pragma once

#include "report/export/tracks.h"

enum { MAX_TIER_COLUMNS = 12, MAX_COST_COLUMNS = METRIC_COUNT + 1 + MAX_TIER_COLUMNS };

struct cost_column {
    enum metric metric;
    /* For a part of the samples: those that end in this tier, or those that wait. */
    const char *tier;
    bool is_waiting;
};

struct graph_edge {
    /* One of the tree's functions; or their count plus a thread, which calls its outermost. */
    uint32_t caller;
    uint32_t frame;  /* The caller's, or NO_ID for a thread. */
    uint32_t callee; /* NO_ID for the frame's own cost. */
    uint32_t row;    /* Of `costs`. */
    uint64_t calls;  /* Traced ones. */
};

/* A call of a function that is on the stack already costs nothing, so the calls of a function add
 * up to its total. */
struct call_graph {
    struct cost_column columns[MAX_COST_COLUMNS]; /* The first is the selection's metric. */
    size_t column_count;
    uint64_t totals[MAX_COST_COLUMNS];
    VEC(struct graph_edge) edges; /* By caller. */
    VEC(uint64_t) costs;          /* A row for each edge. */
};

/* It merges the tracks. */
struct call_graph call_graph_of(struct tracks *tracks);
void call_graph_free(struct call_graph *graph);
