/* The open calls of a thread or a coroutine. Frames hold their keys, so that they can be found
 * again in another tree: after a fork, a change of mode, or a move to another thread. */
#pragma once

#include "lib/calls/tree.h"

#define JBI_NO_FAST_PATH UINT32_MAX /* No switch has this value. */

enum { JBI_FIRST_FRAMES = 16, JBI_FRAME_BYTES = sizeof(struct jb_call_frame) };

/* Frame 0 is no call: its node is where the calls hang. A flat frame's `reserved` is the total that
 * it holds open. */
struct jb_coroutine {
    char *frames;
    uint32_t top, limit;
    uint64_t serial;
    uint64_t tree_serial; /* Its nodes mean nothing in any other tree. */
    struct jb_call_node
        *last_real;        /* While the innermost frame is flat: the node below all such. */
    uint32_t store_serial; /* Of the store that its nodes are in. */
    /* The innermost call when the stack first ran under this value of the switch. Any untraced call
     * lies below what has been entered since. */
    jb_token before_switch;
    uint32_t word;
    bool is_running;
    struct jb_call_frame first_frames[JBI_FIRST_FRAMES];
};

void jbi_stack_init(struct jb_coroutine *stack);
void jbi_stack_destroy(struct jb_coroutine *stack);

static inline void jbi_stack_save(struct jb_coroutine *stack, const struct jb_calls *fast)
{
    stack->top = fast->top;
    stack->serial = fast->serial;
}

static inline void jbi_stack_load(const struct jb_coroutine *stack, struct jb_calls *fast)
{
    fast->frames = stack->frames;
    fast->top = stack->top;
    fast->limit = stack->limit;
    fast->serial = stack->serial;
}

static inline struct jb_call_frame *jbi_stack_top(const struct jb_coroutine *stack)
{
    return jb_calls_frame(stack->frames, stack->top);
}

static inline void jbi_stack_notice_switch(struct jb_coroutine *stack, uint32_t word)
{
    if (stack->word != word)
        stack->before_switch = jbi_stack_top(stack)->token;
    stack->word = word;
}

bool jbi_stack_holds(const struct jb_coroutine *stack, jb_token token);

/* Counts a call. Returns its token, or 0 if the stack can take no more. */
jb_token jbi_stack_push(struct jb_coroutine *stack, struct jbi_tree *tree, uint64_t key,
                        enum jb_how how);

/* Makes the frame at this offset the innermost. Here and below, `tree` may be NULL. */
void jbi_stack_pop_to(struct jb_coroutine *stack, struct jbi_tree *tree, uint32_t top);

/* These two go round the time in which a stack runs in a tree. With a `caller`, which has been
 * suspended in the same tree, its calls go on from there. */
void jbi_stack_resume(struct jb_coroutine *stack, struct jbi_tree *tree,
                      const struct jb_coroutine *caller);
void jbi_stack_suspend(struct jb_coroutine *stack, struct jbi_tree *tree);
