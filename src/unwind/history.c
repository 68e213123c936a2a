#include "unwind/history.h"

#include "base/clock.h"

/* Outer frames that keep changing within this time may change faster than we can look. */
#define UNSTEADY_NS (10 * NS_PER_MS)
enum { UNSTEADY_CHANGES = 3 };

/* A shallow sample on the way to a deep one must not make us forget the deep one. */
enum { FEW_FRAMES = 64 };

void thread_history_drop_tags(struct thread_history *history)
{
    VEC_FOR (frame, history->known.frames)
        frame->tag = 0;
}

void thread_history_free(struct thread_history *history)
{
    VEC_FREE(history->known.frames);
}

bool history_meet(const struct thread_history *history, const struct thread_snapshot *snapshot,
                  const struct unwound_frame *frame, size_t *limit, struct meeting *meeting)
{
    const struct unwound_frame *known = history->known.frames.items;
    size_t at = 0;
    for (size_t end = MIN(*limit, history->known.frames.count); at < end;) {
        size_t middle = at + (end - at) / 2;
        if (known[middle].sp > frame->sp)
            at = middle + 1;
        else
            end = middle;
    }
    *limit = MIN(MIN(*limit, history->known.frames.count), at + 1);
    if (at == *limit || known[at].sp != frame->sp || known[at].address != frame->address)
        return false;

    uint64_t sp = snapshot->registers.value[JBI_SP], pc;
    size_t left = at;
    for (; left && known[left - 1].pc_slot - sp + sizeof pc <= snapshot->stack_size; left--) {
        if (known[left - 1].pc_slot < sp)
            return false;
        memcpy(&pc, snapshot->stack + (known[left - 1].pc_slot - sp), sizeof pc);
        if (pc != known[left - 1].pc) {
            *limit = left;
            return false;
        }
    }
    /* A guess is made afresh where it can be, since a wrong one would pass this test for ever. */
    for (size_t i = 0; i < at && !left; i++) {
        if (known[i].is_guess) {
            *limit = i + 1;
            return false;
        }
    }
    *meeting = (struct meeting){at, left};
    return true;
}

bool history_confirm(struct thread_history *history, struct stack_window *window, size_t count,
                     uint64_t time_ns)
{
    bool is_recent = history->confirmed_ns >= time_ns;
    size_t from = is_recent ? history->confirmed_count : 0;
    if (from >= count)
        return true;
    uint64_t looked_ns = now_ns();
    const struct unwound_frame *known = history->known.frames.items;
    /* A thread that passes through its outer frames leaves other things there for an instant. */
    stack_window_drop(window);
    if (!stack_window_holds(window, known + from, count - from)) {
        stack_window_drop(window);
        if (!stack_window_holds(window, known + from, count - from))
            return false;
    }
    history->confirmed_count = count;
    history->confirmed_ns = is_recent ? history->confirmed_ns : looked_ns;
    return true;
}

void history_contradict(struct thread_history *history)
{
    uint64_t time_ns = now_ns();
    history->contradictions =
        time_ns - history->contradicted_ns < UNSTEADY_NS ? history->contradictions + 1 : 1;
    history->contradicted_ns = time_ns;
    history->doubt_until_ns =
        time_ns + (history->contradictions >= UNSTEADY_CHANGES ? UNSTEADY_NS : 0);
}

void history_remember(struct thread_history *history, struct unwound_stack *stack)
{
    struct frame_list *known = &history->known;
    size_t fresh = stack->count - stack->outer_count;
    if (fresh < FEW_FRAMES && known->frames.count > stack->count + FEW_FRAMES &&
        stack->root == history->root)
        return;
    /* Meeting a frame needs them in order of address, which a second stack breaks. */
    for (size_t i = 1; i < fresh; i++)
        if (stack->inner[i].sp < stack->inner[i - 1].sp || !stack->inner[i].pc_slot)
            return;

    known->frames.count = stack->outer_count;
    history->confirmed_count = MIN(history->confirmed_count, stack->outer_count);
    history->proven_count = MIN(history->proven_count, stack->outer_count);
    VEC_RESERVE(known->frames, fresh);
    while (fresh)
        known->frames.items[known->frames.count++] = stack->inner[--fresh];
    history->root = stack->root;
    stack->outer = known->frames.items;
    stack->outer_count = stack->count;
}
