/* Whole call paths, of samples or of traced calls. */
#pragma once

#include "report/call_tree.h"

struct path_step {
    uint32_t label; /* As in a call tree. */
    bool is_recursive;
};

typedef VEC(struct path_step) call_path; /* The outermost call first. */

/* The caller frees these. */
call_path call_path_of_node(const struct call_tree *tree, uint32_t node);
call_path call_path_of_stack(const struct profile *profile, uint32_t stack);

bool call_path_is_recursive(const call_path *path);

/* call_tree_folded, with the calls of each node if the selection is of traced calls. */
struct call_tree call_tree_with_calls(const struct selection *selection);

/* For each label, whether it is called exactly `name`, or if the tree has no such function, matches
 * it. The caller frees that. Fails if a tree that is not empty has neither.
 *
 * In a tree by calls, only the targets keep their weight: who calls a function most is a question
 * about its calls, and not about those that it makes. */
struct error *find_targets(const struct selection *selection, struct call_tree *tree,
                           const char *name, bool **is_target);

/* Each node, with its whole total. The caller frees the list. */
tree_call_list all_paths_of(const struct call_tree *tree);
