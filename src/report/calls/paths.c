#include "report/calls/paths.h"

#include "report/calls/summary.h"

call_path call_path_of_node(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *nodes = tree->nodes.items;
    call_path path = {0};
    VEC_GROW_TO(path, nodes[node].depth);
    for (size_t i = path.count; i--; node = nodes[node].parent)
        path.items[i] = (struct path_step){nodes[node].label, nodes[node].is_recursive};
    return path;
}

call_path call_path_of_stack(const struct profile *profile, uint32_t stack)
{
    call_path path = {0};
    VEC_GROW_TO(path, profile->stacks.items[stack].depth);
    for (size_t i = path.count; i--; stack = profile->stacks.items[stack].parent)
        path.items[i].label = stack_function(profile, stack);
    return path;
}

bool call_path_is_recursive(const call_path *path)
{
    VEC_FOR (step, *path) {
        if (step->is_recursive)
            return true;
    }
    return false;
}

struct call_tree call_tree_with_calls(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    if (!is_traced(selection))
        return call_tree_folded(selection);
    /* A call may have no time and no bytes, and it counts all the same. */
    AUTO(free) bool *is_wanted = xcalloc(profile->stacks.count, sizeof(bool));
    VEC_FOR (path, profile->calls.paths)
        is_wanted[path->stack] |= keeps_path(selection, path) && traced_path_calls(profile, path);
    AUTO(free) uint32_t *node_of = NULL;
    struct call_tree tree = call_tree_mapped(selection, is_wanted, &node_of);
    VEC_FOR (path, profile->calls.paths) {
        if (keeps_path(selection, path))
            tree.nodes.items[node_of[path->stack]].calls += traced_path_calls(profile, path);
    }
    return tree;
}

static void weigh_targets_only(struct call_tree *tree, const bool *is_target)
{
    struct call_node *nodes = tree->nodes.items;
    nodes[CALL_TREE_TOP].total = 0;
    for (size_t i = 1; i < tree->nodes.count; i++)
        nodes[i].total = nodes[i].self = is_target[nodes[i].label] ? nodes[i].self : 0;
    for (size_t i = tree->nodes.count; --i;)
        nodes[nodes[i].parent].total += nodes[i].total;
}

static bool has_target(const struct call_tree *tree, const bool *is_target)
{
    for (size_t i = 1; i < tree->nodes.count; i++) {
        if (is_target[tree->nodes.items[i].label])
            return true;
    }
    return false;
}

struct error *find_targets(const struct selection *selection, struct call_tree *tree,
                           const char *name, bool **is_target)
{
    const struct profile *profile = selection->profile;
    bool *flags = *is_target = xcalloc(call_label_count(profile), sizeof(bool));
    bool is_found = tree->nodes.count == 1;
    for (int is_pattern = 0; is_pattern <= 1 && !is_found; is_pattern++) {
        for (size_t i = 0; i < profile->functions.count; i++) {
            const char *candidate = profile->functions.items[i].name;
            flags[i] = is_pattern ? name_matches(name, candidate) : !strcmp(name, candidate);
        }
        is_found = has_target(tree, flags);
    }
    if (!is_found && is_traced(selection))
        return error_suggest(error_new("no traced function matches '%s'", name), NAME_ADVICE);
    if (!is_found)
        return no_function_matches(name);
    if (selection->metric == METRIC_CALLS)
        weigh_targets_only(tree, flags);
    return NULL;
}

tree_call_list all_paths_of(const struct call_tree *tree)
{
    tree_call_list paths = {0};
    VEC_RESERVE(paths, tree->nodes.count);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        VEC_PUSH(paths, (struct tree_call){node->self, node->total, node->calls, .node = i});
    }
    return paths;
}
