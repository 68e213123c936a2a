#include "unwind/unwinder.h"

#include "base/clock.h"
#include "unwind/history.h"
#include "unwind/sites.h"

enum {
    MAX_FRAMES = 1 << 20,
    OVERLAP_FRAMES = 16, /* So many must be in place before the live stack may continue a sample. */
    PROVING_LOOKS = 3,   /* So many must agree with what was read, lest one agree by chance. */
    SHORT_TAIL_FRAMES = 8, /* Above one huge frame, and too few to hide a recursion. */
    LARGEST_THREAD_STACK_BYTES = 8 << 20, /* Further down, it has switched stacks. */
};

/* A thread may well have gone this much deeper than we have seen it. */
#define UNSEEN_STACK_BYTES (UINT64_C(128) << 10)

/* For so long, outer frames that the process once had may stand in for ones that it has lost. */
#define MEMORY_SPAN_NS (250 * NS_PER_MS)

struct unwinder {
    struct sites sites;
    struct unwind_listener *listener;
    struct stack_window window;
    bool may_read_target;
    struct frame_list inner; /* Innermost first. */
};

/* The walk of one snapshot. */
struct walk {
    struct unwinder *unwinder;
    struct thread_history *history;
    const struct thread_snapshot *snapshot;
    struct jbi_frame frame;
    size_t meeting_limit;
    bool has_met;
    struct meeting meeting;
    /* How many frames there were before the first scan, or 0; and how they end without it. */
    size_t before_scan;
    enum stack_root root, root_before_scan;
};

static bool read_stack(struct jbi_target *target, uint64_t address, uint64_t *word)
{
    struct unwinder *unwinder = (struct unwinder *)target;
    return unwinder->may_read_target && stack_window_read(&unwinder->window, address, word);
}

struct unwinder *unwinder_new(const struct address_space *space, struct target_memory *memory,
                              struct unwind_listener *listener)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    sites_init(&unwinder->sites, space, memory);
    unwinder->sites.target.read_stack = read_stack;
    unwinder->listener = listener;
    unwinder->window.memory = memory;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    sites_clear(&unwinder->sites);
    stack_window_free(&unwinder->window);
    VEC_FREE(unwinder->inner.frames);
    free(unwinder);
}

void unwinder_forget_code(struct unwinder *unwinder, uint64_t address, uint64_t size)
{
    code_cache_forget(&unwinder->sites.code, address, size);
}

void unwinder_shed(struct unwinder *unwinder)
{
    sites_shed(&unwinder->sites);
}

void unwinder_forget_news(struct unwinder *unwinder)
{
    sites_forget_news(&unwinder->sites);
}

static struct unwound_frame *last_frame(const struct walk *walk)
{
    return &walk->unwinder->inner.frames.items[walk->unwinder->inner.frames.count - 1];
}

static void add_frame(struct walk *walk, bool is_guess)
{
    const struct jbi_frame *frame = &walk->frame;
    /* Nothing called a signal trampoline, so its return address is its first instruction. */
    if (!frame->is_at_return && walk->unwinder->inner.frames.count)
        last_frame(walk)->address = last_frame(walk)->pc;
    VEC_PUSH(walk->unwinder->inner.frames,
             (struct unwound_frame){jbi_frame_address(frame), frame->registers.value[JBI_SP],
                                    frame->registers.value[JBI_PC], frame->pc_slot,
                                    .is_guess = is_guess});
}

static bool is_on_threads_stack(const struct walk *walk)
{
    const struct thread_history *history = walk->history;
    /* No other stack lies just below the main thread's. And in a stack that is read as it changes,
     * a dead end says little. */
    bool is_live = walk->unwinder->may_read_target && !walk->unwinder->window.memory->is_frozen;
    return history->home_sp - walk->frame.registers.value[JBI_SP] <
           (history->is_of_main_thread || is_live ? LARGEST_THREAD_STACK_BYTES
                                                  : history->home_depth + UNSEEN_STACK_BYTES);
}

/* A stack that a runtime made ends in a null address, a switch to another stack, or a return
 * address that was planted and not pushed by a call. */
static bool is_at_own_entry(struct walk *walk, enum jbi_step failure)
{
    struct jbi_target *target = &walk->unwinder->sites.target;
    return !is_on_threads_stack(walk) &&
           (failure == JBI_DEAD_END ||
            (walk->frame.is_at_return &&
             !jbi_call_before(target, walk->frame.registers.value[JBI_PC]).is_call));
}

static enum jbi_step step_unsurely(struct walk *walk, enum jbi_step failure)
{
    struct jbi_target *target = &walk->unwinder->sites.target;
    enum jbi_step step = jbi_step_by_guess(target, &walk->frame);
    if (step == JBI_GUESSED)
        return step;
    enum stack_root root = is_at_own_entry(walk, failure) ? ROOT_OWN_STACK : ROOT_CUT;
    bool is_surely_own = root == ROOT_OWN_STACK && walk->history->home_sp;
    enum jbi_step scan = is_surely_own ? JBI_LOST : jbi_step_by_scan(target, &walk->frame);
    if (scan != JBI_SCANNED) {
        walk->root = root;
        return root == ROOT_CUT && (step == JBI_OFF_STACK || scan == JBI_OFF_STACK) ? JBI_OFF_STACK
                                                                                    : JBI_LOST;
    }
    if (!walk->before_scan) {
        walk->before_scan = walk->unwinder->inner.frames.count;
        walk->root_before_scan = root;
    }
    return JBI_SCANNED;
}

/* Goes on until it meets the known stack, or for the reason that it returns. */
static enum jbi_step walk_on(struct walk *walk)
{
    struct sites *sites = &walk->unwinder->sites;
    while (walk->unwinder->inner.frames.count < MAX_FRAMES) {
        sites->met_changed_code = false;
        enum jbi_step step = jbi_step_surely(&sites->target, &walk->frame);
        if ((step == JBI_LOST || step == JBI_DEAD_END) && !sites->met_changed_code)
            step = step_unsurely(walk, step);
        if (step == JBI_OUTERMOST)
            walk->root = sites_is_thread_entry(sites, &walk->frame) ? ROOT_THREAD : ROOT_OWN_STACK;
        if (step != JBI_STEPPED && step != JBI_GUESSED && step != JBI_SCANNED)
            return step;
        add_frame(walk, step != JBI_STEPPED);
        walk->has_met =
            walk->meeting_limit && history_meet(walk->history, walk->snapshot, last_frame(walk),
                                                &walk->meeting_limit, &walk->meeting);
        if (walk->has_met) {
            walk->root = walk->history->root;
            return step;
        }
    }
    return JBI_LOST;
}

/* How well the call that the process has above a frame fits that frame. */
static enum jbi_reach check_link(struct jbi_target *target, const struct jbi_frame *frame)
{
    struct jbi_frame caller = *frame;
    if (jbi_step_surely(target, &caller) != JBI_STEPPED || !caller.is_at_return)
        return JBI_MAY_REACH;
    return jbi_can_have_called(target, frame, &caller, false);
}

/* Continues a walk that has run off its copy, in the stack as the process has it now. */
static bool walk_on_in_process(struct walk *walk)
{
    struct unwinder *unwinder = walk->unwinder;
    struct frame_list *inner = &unwinder->inner;
    size_t copied = inner->frames.count, overlap = MIN(copied, OVERLAP_FRAMES);
    stack_window_drop(&unwinder->window);
    bool overlaps =
        stack_window_holds(&unwinder->window, inner->frames.items + copied - overlap, overlap);
    unwinder->may_read_target = true;
    walk->meeting_limit = 0;
    if (check_link(&unwinder->sites.target, &walk->frame) >=
        (overlaps ? JBI_MAY_REACH : JBI_REACHES))
        walk_on(walk);
    unwinder->may_read_target = false;

    size_t tail = inner->frames.count - copied;
    if (tail && (overlaps || tail <= SHORT_TAIL_FRAMES) && walk->root != ROOT_CUT &&
        (!walk->before_scan || walk->root == ROOT_THREAD))
        return true;
    inner->frames.count = copied;
    walk->root = ROOT_CUT;
    return false;
}

static struct unwound_stack stack_of(const struct walk *walk)
{
    size_t shared = walk->has_met ? walk->meeting.shared : 0;
    return (struct unwound_stack){
        .count = shared + walk->unwinder->inner.frames.count,
        .root = walk->root,
        .inferred_count = walk->has_met ? walk->meeting.uncopied : 0,
        .outer = walk->history->known.frames.items,
        .inner = walk->unwinder->inner.frames.items,
        .outer_count = shared,
    };
}

static struct unwound_stack cut_to(struct walk *walk, size_t count, enum stack_root root)
{
    walk->unwinder->inner.frames.count = MIN(walk->unwinder->inner.frames.count, count);
    walk->has_met = false;
    walk->root = root;
    return stack_of(walk);
}

static void report_frames(struct unwinder *unwinder, const struct unwound_frame *frames,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((!i || frames[i].address != frames[i - 1].address) &&
            sites_take_news(&unwinder->sites, frames[i].address) && unwinder->listener)
            unwinder->listener->on_new_address(unwinder->listener, frames[i].address,
                                               unwinder->sites.code.time_ns);
}

static bool has_known_outer_frames(const struct walk *walk, const struct unwound_stack *stack,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == stack->count ||
            unwound_frame_at(stack, i)->pc != walk->history->known.frames.items[i].pc)
            return false;
    return true;
}

/* The copy of the stack is too short. The rest comes from the known stack, if the process still has
 * it, or else from the process. Where the two disagree, the sample may have had either. */
static struct unwound_stack complete(struct walk *walk)
{
    struct thread_history *history = walk->history;
    struct frame_list *inner = &walk->unwinder->inner;
    uint64_t time_ns = walk->snapshot->time_ns;
    const struct walk met = *walk;
    size_t frames_at_meeting = inner->frames.count;
    bool is_confirmed = met.has_met && history_confirm(history, &walk->unwinder->window,
                                                       met.meeting.uncopied, time_ns);
    if (is_confirmed && time_ns > history->doubt_until_ns) {
        if (time_ns > history->completed_ns && history->looks_since_completion >= PROVING_LOOKS)
            history->proven_count = MAX(history->proven_count, met.meeting.shared);
        return stack_of(walk);
    }
    if (met.has_met) {
        walk->has_met = false;
        walk->meeting_limit = 0;
        walk->root = ROOT_CUT;
        if (walk_on(walk) != JBI_OFF_STACK)
            return stack_of(walk);
    }

    size_t copied = inner->frames.count;
    if (!is_confirmed && walk_on_in_process(walk)) {
        struct unwound_stack stack = stack_of(walk);
        stack.inferred_count = stack.count - copied;
        if (met.has_met && !has_known_outer_frames(walk, &stack, met.meeting.uncopied))
            history_contradict(history);
        report_frames(walk->unwinder, inner->frames.items, inner->frames.count);
        history_remember(history, &stack);
        history->confirmed_count = stack.outer_count;
        history->confirmed_ns = history->completed_ns = now_ns();
        history->proven_count = SHORT_TAIL_FRAMES;
        history->looks_since_completion = 0;
        if (time_ns > history->doubt_until_ns)
            return stack;
    } else if (met.has_met && time_ns > history->doubt_until_ns &&
               time_ns < history->whole_ns + MEMORY_SPAN_NS && !history_is_restless(history)) {
        inner->frames.count = frames_at_meeting;
        *walk = met;
        return stack_of(walk);
    }
    return cut_to(walk, copied, ROOT_CUT);
}

/* Other code may have come to an address of the known stack. */
static void review_history(struct unwinder *unwinder, struct thread_history *history)
{
    struct sites *sites = &unwinder->sites;
    if (history->space_version != sites->code.space->version)
        report_frames(unwinder, history->known.frames.items, history->known.frames.count);
    history->space_version = sites->code.space->version;
}

static void note_home(struct thread_history *history, const struct unwound_stack *stack)
{
    history->home_sp = unwound_frame_at(stack, 0)->sp;
    uint64_t depth = history->home_sp - unwound_frame_at(stack, stack->count - 1)->sp;
    if (depth < LARGEST_THREAD_STACK_BYTES)
        history->home_depth = MAX(history->home_depth, depth);
}

static size_t count_inferred(const struct unwound_stack *stack)
{
    size_t count = stack->count;
    while (count > stack->outer_count && !unwound_frame_at(stack, count - 1)->is_guess)
        count--;
    if (count && count == stack->outer_count)
        count = stack->outer[count - 1].guessed_count;
    return MAX(count, stack->inferred_count);
}

struct unwound_stack unwinder_walk(struct unwinder *unwinder, struct thread_history *history,
                                   const struct thread_snapshot *snapshot)
{
    struct jbi_target *target = &unwinder->sites.target;
    sites_begin(&unwinder->sites, snapshot->time_ns);
    target->stack = snapshot->stack;
    target->stack_size = snapshot->stack_size;
    target->stack_address = snapshot->registers.value[JBI_SP];
    bool is_frozen = unwinder->may_read_target = unwinder->window.memory->is_frozen;
    stack_window_drop(&unwinder->window);
    review_history(unwinder, history);

    struct walk walk = {unwinder,
                        history,
                        snapshot,
                        .frame.registers = snapshot->registers,
                        .meeting_limit = is_frozen ? 0 : SIZE_MAX,
                        .root = ROOT_CUT};
    unwinder->inner.frames.count = 0;
    add_frame(&walk, false);
    enum jbi_step end = snapshot->registers.known & JBI_BIT(JBI_SP) ? walk_on(&walk) : JBI_LOST;
    bool is_short = walk.has_met ? walk.meeting.uncopied > 0 : end == JBI_OFF_STACK && !is_frozen;
    struct unwound_stack stack = is_short ? complete(&walk) : stack_of(&walk);
    if (walk.before_scan && stack.root != ROOT_THREAD)
        stack = cut_to(&walk, walk.before_scan, walk.root_before_scan);
    stack.is_perishable = is_short || unwinder->sites.saw_unannounced_code;
    stack.wants_haste =
        unwinder->sites.saw_frames_change ||
        (is_short && (stack.root == ROOT_CUT || history->completed_ns > snapshot->time_ns));
    if (!is_short && stack.root != ROOT_CUT && history_differs_far_out(history, &stack)) {
        history_contradict(history);
        stack.wants_haste = true;
    }
    stack.unproven_count = stack.inferred_count > history->proven_count ? stack.inferred_count : 0;

    report_frames(unwinder, unwinder->inner.frames.items, unwinder->inner.frames.count);
    stack.inferred_count = count_inferred(&stack);
    if (stack.root == ROOT_THREAD)
        note_home(history, &stack);
    if (stack.root != ROOT_CUT && !is_short)
        history->whole_ns = snapshot->time_ns;
    history->whole_ns = MAX(history->whole_ns, history->confirmed_ns);
    if (stack.root != ROOT_CUT && stack.outer_count < stack.count)
        history_remember(history, &stack);
    if (!is_short && stack.outer_count == stack.count)
        history->proven_count = stack.count;
    return stack;
}
