/* One thread's nodes in a store, and how a call finds its node when the budget runs out. One thread
 * uses a tree at a time. */
#pragma once

#include "lib/calls/store.h"

#include <jitbeacon/jitbeacon.h>

enum { JBI_GC_KINDS = JB_GC_ASSIST + 1 };

/* A real node on the path, and the JBI_KEY_FOLDED_TOTAL that it holds open. */
struct jbi_mark {
    struct jb_call_node *node, *total;
};

struct jbi_tree {
    struct jbi_store *store;
    struct jbi_tree_chunk *chunk;
    struct jbi_timeline_chunk *timeline; /* Or NULL. */
    struct jbi_gc_chunk *gc_sums[JBI_GC_KINDS];
    struct jb_call_node *root, *folded; /* The second is NULL until it is needed. */
    uint64_t serial;                    /* Different for each tree, and each thread that uses it. */

    char *table;
    uint32_t mask, node_count;
    struct jb_call_node *next_node, *end_node;
    uint32_t refused_count;
    bool is_reusable;
    struct jbi_tree *next_spare;

    /* See folded_totals.h. */
    uint64_t folded_ticks;
    struct jbi_mark *marks;
    size_t mark_count, marks_size;
};

/* These three are for the lock's holder. Past the budget, a tree that has ended is kept as a spare,
 * and the next thread goes on in it. `introduce` describes the thread in a chunk that is new. */
struct jbi_tree *jbi_tree_begin(struct jbi_store *store, uint32_t modes,
                                void (*introduce)(struct jbi_tree_chunk *chunk));
void jbi_tree_end(struct jbi_tree *tree);
void jbi_tree_free_spares(struct jbi_store *store);

/* Finds or adds a child, whatever the budget says. NULL if there is no room. */
struct jb_call_node *jbi_tree_child(struct jbi_tree *tree, struct jb_call_node *parent,
                                    uint64_t key);

/* The node under the folded frame for a function's key; or that frame itself, if there is no room.
 */
struct jb_call_node *jbi_tree_flat_node(struct jbi_tree *tree, uint64_t key);

/* The node at which a call from `parent` counts: its own, an outer call's, or a flat one. */
struct jb_call_node *jbi_tree_callee(struct jbi_tree *tree, struct jb_call_node *parent,
                                     uint64_t key);

/* The node for a counter of the call at `parent`. NULL if there is no room. */
struct jb_call_node *jbi_tree_counter(struct jbi_tree *tree, struct jb_call_node *parent,
                                      uint64_t key);

static inline bool jbi_tree_is_flat(const struct jbi_tree *tree, const struct jb_call_node *node)
{
    return tree->folded && (node == tree->folded || node->parent == tree->folded);
}

/* The nearest node above whose function is not a repeat. Such steps visit each function once. */
static inline struct jb_call_node *jbi_node_anchor(struct jb_call_node *node)
{
    return node && node->anchor ? node->anchor : node;
}
