#include "report/export/tree.h"

struct tree_builder {
    const struct profile *profile;
    enum frame_detail detail;
    struct export_tree tree;
    uint32_t *function_of, *frame_of; /* For each of the profile's: ours plus 1, or 0. */
    VEC(uint32_t) eldest;             /* Each node's first child, which is not in the map. */
    struct u64map frame_index, children;
};

static uint32_t function_for(struct tree_builder *builder, uint32_t function)
{
    if (!builder->function_of[function]) {
        VEC_PUSH(builder->tree.functions, builder->profile->functions.items[function]);
        builder->function_of[function] = (uint32_t)builder->tree.functions.count;
    }
    return builder->function_of[function] - 1;
}

static struct export_frame bare_frame(uint32_t function)
{
    return (struct export_frame){"", "", .function = function, .host = NO_ID, .module = NO_ID};
}

static uint32_t add_label(struct export_tree *tree, const char *name)
{
    VEC_PUSH(tree->frames, bare_frame((uint32_t)tree->functions.count));
    VEC_PUSH(tree->functions, (struct function){.name = name, .file = "", .library = ""});
    return (uint32_t)tree->frames.count - 1;
}

/* The function of the machine frame that an inlined call is in. */
static uint32_t host_of(struct tree_builder *builder, uint32_t stack)
{
    const struct profile *profile = builder->profile;
    const struct stack *stacks = profile->stacks.items;
    while (stacks[stack].depth > 1 && profile->frames.items[stacks[stack].frame].inlined)
        stack = stacks[stack].parent;
    return function_for(builder, stack_function(profile, stack));
}

static uint32_t frame_for(struct tree_builder *builder, uint32_t stack)
{
    const struct profile *profile = builder->profile;
    uint32_t index = profile->stacks.items[stack].frame;
    if (builder->frame_of[index])
        return builder->frame_of[index] - 1;
    const struct frame *source = &profile->frames.items[index];
    struct export_frame frame = bare_frame(function_for(builder, source->function));
    if (builder->detail >= DETAIL_TIER) {
        bool is_traced = index >= profile->calls.first_frame;
        frame.tier =
            is_traced && strcmp(source->tier, TIER_UNKNOWN) == 0 ? TIER_TRACED : source->tier;
        frame.host = source->inlined ? host_of(builder, stack) : NO_ID;
    }
    if (builder->detail >= DETAIL_LINE) {
        frame.file = source->file;
        frame.line = source->line;
    }
    if (builder->detail >= DETAIL_ADDRESS) {
        frame.address = source->offset;
        if (source->code != NO_ID)
            frame.address += profile->codes.items[source->code].address;
        else if (source->module != NO_ID &&
                 profile->modules.items[source->module].kind != MODULE_MEMORY)
            frame.module = source->module;
    }
    builder->frame_of[index] = VEC_INTERN(builder->tree.frames, &builder->frame_index, &frame) + 1;
    return builder->frame_of[index] - 1;
}

static uint32_t add_node(struct tree_builder *builder, struct export_node node)
{
    VEC_PUSH(builder->tree.nodes, node);
    VEC_PUSH(builder->eldest, EXPORT_TOP);
    return (uint32_t)builder->tree.nodes.count - 1;
}

static uint32_t child_of(struct tree_builder *builder, uint32_t parent, uint32_t frame)
{
    struct export_node child = {parent, frame, builder->tree.nodes.items[parent].depth + 1};
    uint32_t eldest = builder->eldest.items[parent];
    if (!eldest) {
        eldest = add_node(builder, child);
        builder->eldest.items[parent] = eldest;
    }
    if (builder->tree.nodes.items[eldest].frame == frame)
        return eldest;
    uint64_t *slot = u64map_slot(&builder->children, key_of_pair(parent, frame));
    if (!*slot)
        *slot = add_node(builder, child);
    return (uint32_t)*slot;
}

static void add_stacks(struct tree_builder *builder, size_t depth, uint32_t *node_of)
{
    const struct stack *stacks = builder->profile->stacks.items;
    uint32_t count = (uint32_t)builder->profile->stacks.count, gap = NO_ID;
    /* First whether a stack is needed; then its node, or that of its ancestor at `depth`. */
    AUTO(free) uint32_t *kept_as = xmemdup(node_of, count * sizeof *node_of);
    for (uint32_t i = count; i-- > STACK_ROOT_COUNT;)
        kept_as[stacks[i].parent] |= kept_as[i];
    kept_as[ROOT_THREAD] = EXPORT_TOP;
    if (node_of[ROOT_THREAD])
        node_of[ROOT_THREAD] =
            child_of(builder, EXPORT_TOP, add_label(&builder->tree, OUTSIDE_NAME));
    for (enum stack_root root = ROOT_CUT; root <= ROOT_OWN_STACK; root++)
        if (kept_as[root])
            node_of[root] = kept_as[root] =
                child_of(builder, EXPORT_TOP, add_label(&builder->tree, stack_root_label(root)));

    for (uint32_t i = STACK_ROOT_COUNT; i < count; i++) {
        if (!kept_as[i])
            continue;
        uint32_t parent = kept_as[i] = kept_as[stacks[i].parent];
        size_t callers = stacks[i].depth - (stacks[i].root == ROOT_THREAD);
        if (callers >= depth && !node_of[i])
            continue;
        if (callers > depth) {
            gap = gap == NO_ID ? add_label(&builder->tree, GAP_NAME) : gap;
            parent = child_of(builder, parent, gap);
        }
        node_of[i] = child_of(builder, parent, frame_for(builder, i));
        if (callers < depth)
            kept_as[i] = node_of[i];
    }
}

static void number_depth_first(struct export_tree *tree, uint32_t *node_of, size_t stack_count)
{
    size_t count = tree->nodes.count;
    AUTO(free) struct export_node *old = xmemdup(tree->nodes.items, count * sizeof *old);
    AUTO(free) uint32_t *moved_to = xcalloc(count, sizeof *moved_to);
    /* First a node's number of descendants; then where the last of them so far has gone. */
    AUTO(free) uint32_t *last = xcalloc(count, sizeof *last);
    for (size_t i = count; --i;)
        last[old[i].parent] += last[i] + 1;
    last[EXPORT_TOP] = EXPORT_TOP;
    for (size_t i = 1; i < count; i++) {
        moved_to[i] = last[old[i].parent] + 1;
        last[old[i].parent] += last[i] + 1;
        last[i] = moved_to[i];
        old[i].parent = moved_to[old[i].parent];
        tree->nodes.items[moved_to[i]] = old[i];
    }
    for (size_t i = 0; i < stack_count; i++)
        node_of[i] = moved_to[node_of[i]];
}

struct export_tree export_tree_new(const struct profile *profile, enum frame_detail detail,
                                   size_t depth, uint32_t *node_of)
{
    AUTO(free) uint32_t *function_of = xcalloc(profile->functions.count, sizeof *function_of);
    AUTO(free) uint32_t *frame_of = xcalloc(profile->frames.count, sizeof *frame_of);
    struct tree_builder builder = {profile, detail, .function_of = function_of,
                                   .frame_of = frame_of};
    add_node(&builder, (struct export_node){.frame = NO_ID});
    add_stacks(&builder, depth, node_of);
    VEC_FREE(builder.eldest);
    u64map_free(&builder.frame_index);
    u64map_free(&builder.children);
    number_depth_first(&builder.tree, node_of, profile->stacks.count);
    return builder.tree;
}

void export_tree_free(struct export_tree *tree)
{
    VEC_FREE(tree->functions);
    VEC_FREE(tree->frames);
    VEC_FREE(tree->nodes);
}

/* Of two nodes that differ, the later is no ancestor of the other. */
void tree_walk_to(struct tree_walk *walk, uint32_t node, uint64_t at)
{
    const struct export_node *nodes = walk->tree->nodes.items;
    uint32_t from = walk->node;
    for (uint32_t to = walk->node = node; from != to;) {
        if (from > to) {
            walk->visit(walk->context, from, false, at);
            from = nodes[from].parent;
        } else {
            VEC_PUSH(walk->entered, to);
            to = nodes[to].parent;
        }
    }
    while (walk->entered.count)
        walk->visit(walk->context, walk->entered.items[--walk->entered.count], true, at);
}

void tree_walk_end(struct tree_walk *walk, uint64_t at)
{
    tree_walk_to(walk, EXPORT_TOP, at);
    VEC_FREE(walk->entered);
}

uint32_t tree_entries_between(const struct export_tree *tree, uint32_t from, uint32_t to)
{
    const struct export_node *nodes = tree->nodes.items;
    uint32_t depth = nodes[to].depth;
    while (from != to) {
        uint32_t *later = from > to ? &from : &to;
        *later = nodes[*later].parent;
    }
    return depth - nodes[to].depth;
}
