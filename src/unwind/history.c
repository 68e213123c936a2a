#include "unwind/history.h"

#include "base/clock.h"
#include "base/sort.h"

/* Outer frames that keep changing within this time may change faster than we can look. */
#define UNSTEADY_NS (10 * NS_PER_MS)
enum { UNSTEADY_CHANGES = 3, RESTLESS_CHANGES = 6 };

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
    size_t count = MIN(*limit, history->known.frames.count);
    size_t at = COUNT_WHILE(i, count, known[i].sp > frame->sp);
    *limit = MIN(count, at + 1);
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
    if (at && !left && known[at - 1].guessed_count) {
        *limit = known[at - 1].guessed_count;
        return false;
    }
    *meeting = (struct meeting){at, left};
    return true;
}

bool history_is_restless(const struct thread_history *history)
{
    return history->recent_contradictions >= RESTLESS_CHANGES &&
           now_ns() - history->contradicted_ns < RESTLESS_NS;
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
        if (history_is_restless(history))
            return false;
        if (!stack_window_holds(window, known + from, count - from))
            return false;
    }
    /* Frames that have changed lately may have changed and changed back since our last look. */
    if (!is_recent && history_is_restless(history) &&
        looked_ns - history->confirmed_ns > CLOSE_WATCH_NS)
        history->doubt_until_ns = MAX(history->doubt_until_ns, looked_ns);
    history->looks_since_completion += !is_recent;
    history->confirmed_count = count;
    history->confirmed_ns = is_recent ? history->confirmed_ns : looked_ns;
    return true;
}

void history_contradict(struct thread_history *history)
{
    uint64_t time_ns = now_ns();
    history->contradictions =
        time_ns - history->contradicted_ns < UNSTEADY_NS ? history->contradictions + 1 : 1;
    history->recent_contradictions =
        time_ns - history->contradicted_ns < RESTLESS_NS ? history->recent_contradictions + 1 : 1;
    history->contradicted_ns = time_ns;
    history->doubt_until_ns =
        time_ns + (history->contradictions >= UNSTEADY_CHANGES ? UNSTEADY_NS : 0);
}

bool history_differs_far_out(const struct thread_history *history,
                             const struct unwound_stack *stack)
{
    enum { SHORT_COPY_BYTES = 16 << 10 };
    const struct unwound_frame *known = history->known.frames.items;
    uint64_t far_sp = unwound_frame_at(stack, stack->count - 1)->sp + SHORT_COPY_BYTES;
    bool differs = false, is_same = false;
    for (size_t i = stack->outer_count; i < MIN(stack->count, history->known.frames.count) &&
                                        unwound_frame_at(stack, i)->sp > far_sp;
         i++) {
        is_same = known[i].pc == unwound_frame_at(stack, i)->pc &&
                  known[i].sp == unwound_frame_at(stack, i)->sp;
        differs = differs || !is_same;
    }
    return differs && is_same;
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
    for (size_t at = known->frames.count; fresh; known->frames.count = ++at) {
        struct unwound_frame *frame = &known->frames.items[at];
        *frame = stack->inner[--fresh];
        frame->guessed_count = frame->is_guess ? at + 1 : at ? frame[-1].guessed_count : 0;
    }
    history->root = stack->root;
    stack->outer = known->frames.items;
    stack->outer_count = stack->count;
}
