#include "report/view/stacks.h"

#include "runtimes/collectors.h"

struct merger {
    struct profile *profile;
    struct view_stacks result;
    struct u64map node_index, stack_index, tier_index;
    const char *gc, *native, *traced;
    bool *collects;      /* For each function. */
    bool *is_collecting; /* For each of the profile's stacks. */
};

static bool *stacks_in_use(const struct profile *profile)
{
    bool *is_used = xcalloc(profile->stacks.count, sizeof(bool));
    VEC_FOR (sample, profile->samples)
        is_used[sample->stack] = true;
    VEC_FOR (path, profile->calls.paths)
        is_used[path->stack] = true;
    for (size_t i = profile->stacks.count; i-- > STACK_ROOT_COUNT;)
        is_used[profile->stacks.items[i].parent] |= is_used[i];
    return is_used;
}

static bool *collecting_functions(const struct profile *profile)
{
    bool *collects = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        collects[i] = i == profile->calls.gc_function ||
                      (!function->is_generated && function_collects_garbage(function->name));
    }
    return collects;
}

static uint32_t add_stack(struct merger *merger, uint32_t parent, uint32_t function,
                          const char *tier, bool is_inlined)
{
    struct view_stacks *result = &merger->result;
    struct view_node node = {parent == NO_ID ? NO_ID : result->stacks.items[parent].node, function};
    struct view_stack stack = {.parent = parent, .is_inlined = is_inlined};
    stack.node = VEC_INTERN(result->nodes, &merger->node_index, &node);
    stack.tier = VEC_INTERN(result->tiers, &merger->tier_index, &tier);
    return VEC_INTERN(result->stacks, &merger->stack_index, &stack);
}

static uint32_t merge_stack(struct merger *merger, size_t index)
{
    const struct stack *stack = &merger->profile->stacks.items[index];
    const struct frame *frame = &merger->profile->frames.items[stack->frame];
    bool is_native = frame->tier == merger->native;
    /* A finalizer that the collector calls is the program's own time again. */
    merger->is_collecting[index] =
        merger->collects[frame->function] || (is_native && merger->is_collecting[stack->parent]);
    const struct calls *calls = &merger->profile->calls;
    const char *tier =
        calls->paths.count && stack->frame >= calls->first_frame ? merger->traced : frame->tier;
    return add_stack(merger, merger->result.merged[stack->parent], frame->function,
                     merger->is_collecting[index] ? merger->gc : tier, frame->inlined);
}

static void put_nodes_in_preorder(struct view_stacks *result)
{
    size_t count = result->nodes.count;
    AUTO(free) struct view_node *old = xmemdup(result->nodes.items, count * sizeof *old);
    AUTO(free) uint32_t *below = xcalloc(count, sizeof *below);
    AUTO(free) uint32_t *place = xcalloc(count, sizeof *place);
    AUTO(free) uint32_t *placed_below = xcalloc(count, sizeof *placed_below);
    for (size_t i = count; i-- > 1;)
        below[old[i].parent] += 1 + below[i];
    for (size_t i = 1; i < count; i++) {
        uint32_t parent = old[i].parent;
        place[i] = place[parent] + 1 + placed_below[parent];
        placed_below[parent] += 1 + below[i];
        result->nodes.items[place[i]] = (struct view_node){place[parent], old[i].function};
    }
    VEC_FOR (stack, result->stacks)
        stack->node = place[stack->node];
}

/* The page's sums then run through memory in order. */
static void put_stacks_in_order_of_nodes(struct view_stacks *result, size_t merged_count)
{
    size_t count = result->stacks.count;
    AUTO(free) struct view_stack *old = xmemdup(result->stacks.items, count * sizeof *old);
    AUTO(free) uint32_t *next = xcalloc(result->nodes.count + 1, sizeof *next);
    AUTO(free) uint32_t *place = xcalloc(count, sizeof *place);
    for (size_t i = 0; i < count; i++)
        next[old[i].node + 1]++;
    for (size_t i = 1; i < result->nodes.count; i++)
        next[i] += next[i - 1];
    for (size_t i = 1; i < count; i++) {
        place[i] = next[old[i].node]++;
        result->stacks.items[place[i]] = old[i];
        result->stacks.items[place[i]].parent = place[old[i].parent];
    }
    for (size_t i = 0; i < merged_count; i++)
        result->merged[i] = place[result->merged[i]];
}

struct view_stacks view_stacks_of(struct profile *profile)
{
    AUTO(free) bool *is_used = stacks_in_use(profile);
    struct merger merger = {
        .profile = profile,
        .result.merged = xcalloc(profile->stacks.count, sizeof(uint32_t)),
        .gc = profile_string(profile, TIER_GC),
        .native = profile_string(profile, TIER_NATIVE),
        .traced = profile_string(profile, TIER_TRACED),
        .collects = collecting_functions(profile),
        .is_collecting = xcalloc(profile->stacks.count, sizeof(bool)),
    };
    const char *unknown = profile_string(profile, TIER_UNKNOWN);
    uint32_t top = add_stack(&merger, NO_ID, NO_ID, unknown, false);
    for (uint32_t i = ROOT_THREAD + 1; i < profile->stacks.count; i++) {
        if (is_used[i])
            merger.result.merged[i] =
                i < STACK_ROOT_COUNT
                    ? add_stack(&merger, top, (uint32_t)profile->functions.count + i, unknown,
                                false)
                    : merge_stack(&merger, i);
    }
    put_nodes_in_preorder(&merger.result);
    put_stacks_in_order_of_nodes(&merger.result, profile->stacks.count);
    u64map_free(&merger.node_index);
    u64map_free(&merger.stack_index);
    u64map_free(&merger.tier_index);
    free(merger.collects);
    free(merger.is_collecting);
    return merger.result;
}

void view_stacks_free(struct view_stacks *stacks)
{
    VEC_FREE(stacks->nodes);
    VEC_FREE(stacks->stacks);
    VEC_FREE(stacks->tiers);
    free(stacks->merged);
}
