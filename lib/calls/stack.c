#include "lib/calls/stack.h"

#include "lib/calls/folded_totals.h"
#include "lib/calls/pages.h"
#include "lib/registry/layout.h"

#include <string.h>

enum { FIRST_MAPPED_BYTES = 16 << 10, MAX_FRAMES = 1 << 22 };

void jbi_stack_init(struct jb_coroutine *stack)
{
    /* Stacks start far apart, so that one's token is hardly ever another's. */
    static uint64_t count;
    uint64_t number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    *stack = (struct jb_coroutine){
        .frames = (char *)stack->first_frames,
        .limit = sizeof stack->first_frames - JBI_FRAME_BYTES,
        .serial = number * UINT64_C(0x9e3779b97f4a7c15) & -JB_TOKEN_STEP,
    };
}

static char *mapped_frames(struct jb_coroutine *stack)
{
    return stack->frames == (char *)stack->first_frames ? NULL : stack->frames;
}

void jbi_stack_destroy(struct jb_coroutine *stack)
{
    if (mapped_frames(stack))
        munmap(stack->frames, stack->limit + JBI_FRAME_BYTES);
}

static bool grow(struct jb_coroutine *stack)
{
    char *old = mapped_frames(stack);
    size_t old_size = stack->limit + JBI_FRAME_BYTES,
           size = old ? 2 * old_size : FIRST_MAPPED_BYTES;
    char *frames =
        size <= (size_t)MAX_FRAMES * JBI_FRAME_BYTES ? jbi_pages_resize(old, old_size, size) : NULL;
    if (!frames)
        return false;
    if (!old)
        memcpy(frames, stack->first_frames, sizeof stack->first_frames);
    stack->frames = frames;
    stack->limit = (uint32_t)(size - JBI_FRAME_BYTES);
    return true;
}

bool jbi_stack_holds(const struct jb_coroutine *stack, jb_token token)
{
    uint32_t offset = (uint32_t)token;
    return offset && offset <= stack->top && offset % JBI_FRAME_BYTES == 0 &&
           jb_calls_frame(stack->frames, offset)->token == token;
}

/* Finds the node of a frame that has its key. */
static void place(struct jb_coroutine *stack, struct jbi_tree *tree, struct jb_call_frame *frame)
{
    struct jb_call_node *parent = frame[-1].node;
    frame->node = jbi_tree_callee(tree, parent, frame->key);
    if (jbi_tree_is_flat(tree, frame->node) && !jbi_tree_is_flat(tree, parent))
        stack->last_real = parent;
}

/* Readers take the cost of a call out of its node's parent, which for a folded recursion is not the
 * caller. So the ticks go there too. */
static void move_callers_cost(const struct jbi_tree *tree, struct jb_call_node *caller,
                              struct jb_call_node *node)
{
    if (node->parent == caller || !(tree->chunk->mode & JBI_SWITCH_TIMED) ||
        jbi_tree_is_flat(tree, node))
        return;
    /* The difference of two wholes, so that rounding does not add up. */
    uint64_t cost = tree->store->header->caller_cost, sum = tree->chunk->folded_recursions * cost;
    uint64_t ticks = sum / JBI_COST_UNITS_PER_TICK - (sum - cost) / JBI_COST_UNITS_PER_TICK;
    caller->ticks -= ticks;
    node->parent->ticks += ticks;
}

jb_token jbi_stack_push(struct jb_coroutine *stack, struct jbi_tree *tree, uint64_t key,
                        enum jb_how how)
{
    struct jb_call_frame *frame = NULL;
    if (stack->top < stack->limit || grow(stack)) {
        stack->top += JBI_FRAME_BYTES;
        frame = jbi_stack_top(stack);
        *frame = (struct jb_call_frame){(stack->serial += JB_TOKEN_STEP) | stack->top, .key = key};
        place(stack, tree, frame);
        move_callers_cost(tree, frame[-1].node, frame->node);
    }
    struct jb_call_node *node = frame ? frame->node : jbi_tree_flat_node(tree, key);
    if (node == tree->folded)
        tree->chunk->lost_calls++;
    else
        node->counts[how & 3]++;
    if (frame && jbi_tree_is_flat(tree, node)) {
        jbi_totals_open_path(tree, stack->last_real);
        frame->reserved = jbi_total_open(tree, node);
    }
    return frame ? frame->token : 0;
}

/* Flat frames are always the innermost. */
static void close_flat_frames(const struct jb_coroutine *stack, struct jbi_tree *tree,
                              uint32_t lowest)
{
    for (uint32_t offset = stack->top; offset > lowest; offset -= JBI_FRAME_BYTES) {
        struct jb_call_frame *frame = jb_calls_frame(stack->frames, offset);
        if (!jbi_tree_is_flat(tree, frame->node))
            break;
        jbi_total_close(tree, frame->reserved);
    }
}

void jbi_stack_pop_to(struct jb_coroutine *stack, struct jbi_tree *tree, uint32_t top)
{
    if (tree)
        close_flat_frames(stack, tree, top);
    stack->top = top;
}

void jbi_stack_suspend(struct jb_coroutine *stack, struct jbi_tree *tree)
{
    if (tree)
        close_flat_frames(stack, tree, 0);
}

/* If a call's code has gone or moved since it began, its address may be another function's now. Its
 * node has been given the right key. */
static void refresh_key(struct jb_call_frame *frame)
{
    uint64_t key = JBI_LOAD(frame->node->key);
    if (key >> JBI_KEY_KIND_SHIFT == JBI_KEY_FUNCTION)
        frame->key = key;
}

void jbi_stack_resume(struct jb_coroutine *stack, struct jbi_tree *tree,
                      const struct jb_coroutine *caller)
{
    if (!tree) {
        stack->tree_serial = 0;
        return;
    }
    struct jb_call_frame *first = jb_calls_frame(stack->frames, 0), *top = jbi_stack_top(stack);
    bool is_in_tree = stack->tree_serial == tree->serial;
    struct jb_call_node *base = caller       ? jbi_stack_top(caller)->node
                                : is_in_tree ? first->node
                                             : tree->root;
    if (caller && jbi_tree_is_flat(tree, base))
        stack->last_real = caller->last_real;
    if (!is_in_tree || base != first->node) {
        stack->tree_serial = tree->serial;
        first->node = base;
        uint64_t folded_recursions = tree->chunk->folded_recursions; /* These are no new calls. */
        for (struct jb_call_frame *frame = first + 1; frame <= top; frame++) {
            if (stack->store_serial == tree->store->serial)
                refresh_key(frame);
            place(stack, tree, frame);
        }
        stack->store_serial = tree->store->serial;
        tree->chunk->folded_recursions = folded_recursions;
    }
    if (jbi_tree_is_flat(tree, top->node))
        jbi_totals_open_path(tree, stack->last_real);
    for (; top > first && jbi_tree_is_flat(tree, top->node); top--)
        top->reserved = jbi_total_open(tree, top->node);
}
