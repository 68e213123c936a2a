/* Stacks merged by function: a profile's own tree has a node for each address. */
#pragma once

#include "report/selection.h"

/* The top of every tree. It stands for no frame, so as a child or a sibling it means none. */
enum { CALL_TREE_TOP = 0 };

struct call_node {
    uint64_t self, total;
    uint64_t calls; /* Traced ones; see call_tree_with_calls. */
    uint32_t label; /* A function's index, or functions.count plus an enum stack_root. */
    uint32_t parent, depth;
    uint32_t first_child, next_sibling; /* Set by call_tree_arrange. */
    uint32_t eldest, labels_above;      /* For building. */
    bool is_recursive;                  /* Repeats of it were folded into it. */
};

/* A parent comes before its children. */
struct call_tree {
    VEC(struct call_node) nodes;
    struct u64map children;
};

/* Which nodes are wanted. Zeroed, all are. */
struct call_tree_bounds {
    uint64_t min_total;
    size_t max_depth; /* The children of the top have depth 1. */
    bool wants_empty; /* Without `min_total`: also the nodes that have no total. */
};

/* Every frame of every stack. Function i is labelled `merged_into[i]`. */
struct call_tree call_tree_exact(const struct selection *selection, const uint32_t *merged_into);

/* `tree` with one node, labelled `gap`, in place of the frames that lie between the outermost
 * `depth` of a stack and its innermost. */
struct call_tree call_tree_shortened(const struct call_tree *tree, size_t depth, uint32_t gap);

/* Adds the selection's stacks, shortened likewise and without their amounts, to a zeroed tree or to
 * one that has another profile's. `relabelled` replaces each of this profile's labels, or is NULL.
 * Returns each stack's node, which the caller frees. */
uint32_t *call_tree_graft(struct call_tree *tree, const struct selection *selection,
                          const uint32_t *relabelled, size_t depth, uint32_t gap);

/* Gives the nodes the amounts of one selection that was grafted. No more can be after this. */
void call_tree_weigh(struct call_tree *tree, const struct selection *selection,
                     const uint32_t *node_of);

/* Calls that repeat back to back stand once: a>a>a is a, and a>b>a>b is a>b. */
struct call_tree call_tree_folded(const struct selection *selection);

/* The same, also with the stacks that `is_wanted` though they have no total; their ancestors are
 * marked too. The selection may have only a profile. The caller frees `node_of`, which gives each
 * stack's node. */
struct call_tree call_tree_mapped(const struct selection *selection, bool *is_wanted,
                                  uint32_t **node_of);

struct tree_call {
    uint64_t self, total, calls;
    uint32_t node;
    uint32_t caller_node; /* For call_tree_callers. */
};

typedef VEC(struct tree_call) tree_call_list;

/* The nodes whose label `is_target`. A sample counts once for each target, under its innermost
 * call. The caller frees the list. */
tree_call_list call_tree_calls_of(const struct call_tree *tree, const bool *is_target,
                                  size_t label_count);

/* `tree` read upwards from each label that `is_target`. A sample counts once for each target, under
 * its innermost call. Nodes out of bounds get no children. */
struct call_tree call_tree_callers(const struct call_tree *tree, const bool *is_target,
                                   size_t label_count, struct call_tree_bounds bounds);

/* Links up the `limit` largest nodes within bounds, the largest child first.
 * Returns how many that is. */
size_t call_tree_arrange(struct call_tree *tree, struct call_tree_bounds bounds, size_t limit);

/* Walks the arranged nodes depth first, from CALL_TREE_TOP until that is returned. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);

void call_tree_free(struct call_tree *tree);

static inline size_t call_label_count(const struct profile *profile)
{
    return profile->functions.count + STACK_ROOT_COUNT;
}

/* The function that a label stands for. A root's has only a name. */
struct function call_label_function(const struct profile *profile, uint32_t label);
