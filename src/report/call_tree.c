#include "report/call_tree.h"

#include "report/top_rows.h"

/* An interpreter spends several frames on each call of a recursive function. */
enum { LONGEST_CYCLE = 16 };

static struct call_tree new_tree(void)
{
    struct call_tree tree = {0};
    VEC_PUSH(tree.nodes, (struct call_node){.label = NO_ID});
    return tree;
}

static bool ends_alike(const struct call_node *nodes, uint32_t a, uint32_t b, size_t length)
{
    for (; length && nodes[a].label == nodes[b].label; length--) {
        a = nodes[a].parent;
        b = nodes[b].parent;
    }
    return !length;
}

/* If calling `label` from `parent` completes the second turn of a cycle: where the first ended. */
static uint32_t find_cycle(struct call_node *nodes, uint32_t parent, uint32_t label)
{
    uint32_t end = parent;
    for (size_t length = 1; length <= LONGEST_CYCLE && end != CALL_TREE_TOP; length++) {
        if (nodes[end].label == label && ends_alike(nodes, parent, nodes[end].parent, length - 1)) {
            for (uint32_t at = end; length--; at = nodes[at].parent)
                nodes[at].is_recursive = true;
            return end;
        }
        end = nodes[end].parent;
    }
    return CALL_TREE_TOP;
}

/* One of 32 bits. A label whose bit is not among a node's `labels_above` cannot start a cycle. */
static uint32_t label_bit(uint32_t label)
{
    return UINT32_C(1) << label % 32;
}

static uint32_t add_child(struct call_tree *tree, uint32_t parent, uint32_t label, bool folds)
{
    const struct call_node *above = &tree->nodes.items[parent];
    uint32_t repeated = folds && above->labels_above & label_bit(label)
                            ? find_cycle(tree->nodes.items, parent, label)
                            : CALL_TREE_TOP;
    if (repeated)
        return repeated;
    VEC_PUSH(tree->nodes,
             (struct call_node){.label = label,
                                .parent = parent,
                                .depth = above->depth + 1,
                                .labels_above = above->labels_above | label_bit(label)});
    return (uint32_t)tree->nodes.count - 1;
}

/* Most nodes have one child, which is found without the map. */
static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint32_t label, bool folds)
{
    uint32_t eldest = tree->nodes.items[parent].eldest;
    if (!eldest) {
        eldest = add_child(tree, parent, label, folds);
        tree->nodes.items[parent].eldest = eldest;
    }
    if (tree->nodes.items[eldest].label == label)
        return eldest;
    uint64_t *slot = u64map_slot(&tree->children, key_of_pair(parent, label));
    if (!*slot)
        *slot = add_child(tree, parent, label, folds);
    return (uint32_t)*slot;
}

static void finish(struct call_tree *tree)
{
    u64map_free(&tree->children);
    for (struct call_node *node = tree->nodes.items + tree->nodes.count;
         --node > tree->nodes.items;) {
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
}

static bool has_node(const struct selection *selection, const bool *is_wanted, size_t stack)
{
    return (is_wanted && is_wanted[stack]) || (selection->total && selection->total[stack]);
}

/* `merged_into` is NULL to fold recursion instead. `is_wanted` may be NULL. */
static struct call_tree build(const struct selection *selection, const uint32_t *merged_into,
                              const bool *is_wanted, uint32_t *node_of)
{
    const struct profile *profile = selection->profile;
    struct call_tree tree = new_tree();
    for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++) {
        if (has_node(selection, is_wanted, root) && stack_root_label(root))
            node_of[root] = child_of(&tree, CALL_TREE_TOP, profile->functions.count + root, false);
    }
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        if (!has_node(selection, is_wanted, i))
            continue;
        uint32_t function = stack_function(profile, i);
        node_of[i] = child_of(&tree, node_of[profile->stacks.items[i].parent],
                              merged_into ? merged_into[function] : function, !merged_into);
        tree.nodes.items[node_of[i]].self += selection->self ? selection->self[i] : 0;
    }
    finish(&tree);
    return tree;
}

struct call_tree call_tree_exact(const struct selection *selection, const uint32_t *merged_into)
{
    AUTO(free) uint32_t *node_of = xcalloc(selection->profile->stacks.count, sizeof *node_of);
    return build(selection, merged_into, NULL, node_of);
}

struct call_tree call_tree_shortened(const struct call_tree *tree, size_t depth, uint32_t gap)
{
    struct call_tree shorter = new_tree();
    /* For each node, the new one for it or for its ancestor at `depth`. */
    AUTO(free) uint32_t *kept_as = xcalloc(tree->nodes.count, sizeof *kept_as);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        uint32_t parent = kept_as[i] = kept_as[node->parent];
        if (node->depth > depth && !node->self)
            continue;
        if (node->depth - 1 > depth)
            parent = child_of(&shorter, parent, gap, false);
        uint32_t own = child_of(&shorter, parent, node->label, false);
        shorter.nodes.items[own].self += node->self;
        if (node->depth <= depth)
            kept_as[i] = own;
    }
    finish(&shorter);
    return shorter;
}

uint32_t *call_tree_graft(struct call_tree *tree, const struct selection *selection,
                          const uint32_t *relabelled, size_t depth, uint32_t gap)
{
    const struct profile *profile = selection->profile;
    if (!tree->nodes.count)
        *tree = new_tree();
    uint32_t *node_of = xcalloc(profile->stacks.count, sizeof *node_of);
    /* For each stack, its node or that of its ancestor at `depth`. */
    AUTO(free) uint32_t *kept_as = xcalloc(profile->stacks.count, sizeof *kept_as);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        bool is_root = i < STACK_ROOT_COUNT;
        if (!selection->total[i] || (is_root && !stack_root_label(i)))
            continue;
        uint32_t parent = kept_as[i] = is_root ? CALL_TREE_TOP : kept_as[stack->parent];
        if (stack->depth > depth && !selection->self[i])
            continue;
        if (stack->depth && (size_t)stack->depth - 1 > depth)
            parent = child_of(tree, parent, gap, false);
        size_t label = is_root ? profile->functions.count + i : stack_function(profile, i);
        node_of[i] = child_of(tree, parent, relabelled ? relabelled[label] : label, false);
        if (stack->depth <= depth)
            kept_as[i] = node_of[i];
    }
    return node_of;
}

void call_tree_weigh(struct call_tree *tree, const struct selection *selection,
                     const uint32_t *node_of)
{
    VEC_FOR (node, tree->nodes)
        node->self = node->total = 0;
    for (size_t i = STACK_ROOT_COUNT; i < selection->profile->stacks.count; i++)
        tree->nodes.items[node_of[i]].self += selection->self[i];
    finish(tree);
}

struct call_tree call_tree_folded(const struct selection *selection)
{
    AUTO(free) uint32_t *node_of = xcalloc(selection->profile->stacks.count, sizeof *node_of);
    return build(selection, NULL, NULL, node_of);
}

struct call_tree call_tree_mapped(const struct selection *selection, bool *is_wanted,
                                  uint32_t **node_of)
{
    const struct profile *profile = selection->profile;
    for (size_t i = profile->stacks.count; i-- > STACK_ROOT_COUNT;)
        is_wanted[profile->stacks.items[i].parent] |= is_wanted[i];
    *node_of = xcalloc(profile->stacks.count, sizeof **node_of);
    return build(selection, NULL, is_wanted, *node_of);
}

static bool is_within(const struct call_node *node, struct call_tree_bounds bounds)
{
    return node->total >= MAX(bounds.min_total, !bounds.wants_empty) &&
           (!bounds.max_depth || node->depth <= bounds.max_depth);
}

tree_call_list call_tree_calls_of(const struct call_tree *tree, const bool *is_target,
                                  size_t label_count)
{
    const struct call_node *nodes = tree->nodes.items;
    tree_call_list calls = {0};
    /* For each node, the nearest call at or above it, plus 1. */
    AUTO(free) uint32_t *nearest = xcalloc(tree->nodes.count, sizeof *nearest);
    AUTO(free) bool *was_seen = xcalloc(label_count, sizeof(bool));
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        uint32_t label = nodes[i].label, outer = nearest[i] = nearest[nodes[i].parent];
        if (!is_target[label])
            continue;
        VEC_PUSH(calls, (struct tree_call){nodes[i].self, nodes[i].total, nodes[i].calls, i,
                                           CALL_TREE_TOP});
        nearest[i] = calls.count;
        while (was_seen[label] && outer && nodes[calls.items[outer - 1].node].label != label)
            outer = nearest[nodes[calls.items[outer - 1].node].parent];
        if (was_seen[label] && outer)
            calls.items[outer - 1].total -= nodes[i].total;
        was_seen[label] = true;
    }
    return calls;
}

struct call_tree call_tree_callers(const struct call_tree *tree, const bool *is_target,
                                   size_t label_count, struct call_tree_bounds bounds)
{
    struct call_tree callers = new_tree();
    AUTO(vec) tree_call_list climbers = call_tree_calls_of(tree, is_target, label_count);
    /* Each call climbs from its `node` in `tree`, which is its `caller_node` in the result.
     * One level at a time, so that a small branch is known before anything is spent on it. */
    while (climbers.count) {
        VEC_FOR (climber, climbers) {
            const struct call_node *from = &tree->nodes.items[climber->node];
            climber->caller_node = child_of(&callers, climber->caller_node, from->label, false);
            climber->node = from->parent;
            struct call_node *to = &callers.nodes.items[climber->caller_node];
            to->calls += climber->calls;
            to->self += climber->self;
            to->total += climber->total;
            to->is_recursive |= from->is_recursive;
        }
        size_t kept = 0;
        VEC_FOR (climber, climbers) {
            if ((climber->total || climber->calls) && climber->node != CALL_TREE_TOP &&
                is_within(&callers.nodes.items[climber->caller_node], bounds))
                climbers.items[kept++] = *climber;
        }
        climbers.count = kept;
    }
    u64map_free(&callers.children);
    return callers;
}

struct sized_node {
    uint64_t total;
    uint32_t node;
};

/* A parent is never after its child in this order, so any start of it is a tree. */
static int largest_first(const void *left, const void *right)
{
    const struct sized_node *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->node, b->node);
}

size_t call_tree_arrange(struct call_tree *tree, struct call_tree_bounds bounds, size_t limit)
{
    struct call_node *nodes = tree->nodes.items;
    AUTO(vec) VEC(struct sized_node) shown = {0};
    VEC_RESERVE(shown, tree->nodes.count);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        if (is_within(&nodes[i], bounds))
            VEC_PUSH(shown, (struct sized_node){nodes[i].total, i});
    }
    VEC_KEEP_TOP(shown, limit, largest_first);
    for (size_t i = shown.count; i--;) {
        uint32_t node = shown.items[i].node;
        nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
        nodes[nodes[node].parent].first_child = node;
    }
    return shown.count;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *nodes = tree->nodes.items;
    if (nodes[node].first_child)
        return nodes[node].first_child;
    while (node != CALL_TREE_TOP && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

void call_tree_free(struct call_tree *tree)
{
    VEC_FREE(tree->nodes);
}

struct function call_label_function(const struct profile *profile, uint32_t label)
{
    if (label < profile->functions.count)
        return profile->functions.items[label];
    return (struct function){
        .name = stack_root_label(label - profile->functions.count), .file = "", .library = ""};
}
