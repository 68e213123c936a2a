/* Stacks grow down, so a call is over once its return address lies below a newer call's. */
#include "frames.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    FIRST_BYTES = 4096,
    LARGEST_FRAME_WORDS = 1 << 20, /* That we search for a return address. */
    SMALL_FRAME_WORDS = 64,
    CHECKED_CALLERS = 8,
    LARGE_FRAME_COUNT = 13,
};

static _Thread_local stack_t signal_stack; /* As last seen. */
static _Thread_local struct large_frame {
    const void *hook_site;
    size_t words;
} large_frames[LARGE_FRAME_COUNT];

static struct frames *fit(struct frames *frames, size_t mapped_bytes, size_t depth)
{
    frames->mapped_bytes = mapped_bytes;
    frames->top = frames->bottom + depth;
    frames->last = frames->bottom + (mapped_bytes - sizeof *frames) / sizeof(struct frame) - 1;
    return frames;
}

struct frames *frames_new(void)
{
    struct frames *frames =
        mmap(NULL, FIRST_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return frames == MAP_FAILED ? NULL : fit(frames, FIRST_BYTES, 0);
}

void frames_free(struct frames *frames)
{
    if (frames->coroutine)
        jb_coroutine_free(frames->coroutine);
    munmap(frames, frames->mapped_bytes);
}

static struct frames *grow(struct frames *frames)
{
    int os_errno = errno;
    size_t bytes = frames->mapped_bytes, depth = frames->top - frames->bottom;
    struct frames *larger = mremap(frames, bytes, 2 * bytes, MREMAP_MAYMOVE);
    errno = os_errno;
    return larger == MAP_FAILED ? frames : fit(larger, 2 * bytes, depth);
}

static void close_above(struct frames *frames, const struct frame *survivor)
{
    while (frames->top > survivor)
        jb_leave(frames->top--->token);
}

void frames_leave_all(struct frames *frames)
{
    close_above(frames, frames->bottom);
}

bool frames_drop_untraced(struct frames *frames)
{
    if (frames->top == frames->bottom + 1 && !frames->top->token)
        frames->top--;
    return frames->top == frames->bottom;
}

void frames_recover(struct frames *frames)
{
    const struct frame *top = frames->top;
    jb_catch(top->token || top == frames->bottom ? top->token : top[-1].token);
}

static bool is_on_signal_stack(const void *address)
{
    return (uintptr_t)address - (uintptr_t)signal_stack.ss_sp < signal_stack.ss_size;
}

bool is_on_signal_stack_without(const void *sp, const void *other)
{
    sigaltstack(NULL, &signal_stack);
    return is_on_signal_stack(sp) && !is_on_signal_stack(other);
}

/* If `call` is inlined in the machine frame of `top`, returns the call that it is made from. */
static const struct frame *inliner_of(const struct frame *top, const struct hook_call *call)
{
    if (top->call.call_site != call->call_site)
        return NULL;
    const struct frame *inliner = top, *outermost = top;
    for (const struct frame *frame = top;
         frame->slot == top->slot && frame->call.call_site == call->call_site; frame--) {
        outermost = frame;
        if (frame->call.hook_site == call->hook_site) /* It cannot be open twice in one frame. */
            inliner = frame - 1;
    }
    /* Unless the function's own code is running, or this is an outer frame of a recursion. */
    const void *outer_site = outermost->call.hook_site;
    bool is_own_code =
        follows_prologue(call) && !(call->function <= outer_site && outer_site < call->hook_site);
    return is_own_code || inliner < outermost || top->slot < call->sp ? NULL : inliner;
}

const void *const *find_slot(const struct hook_call *call)
{
    struct large_frame *known = &large_frames[(uintptr_t)call->hook_site % LARGE_FRAME_COUNT];
    if (known->hook_site == call->hook_site && call->sp[known->words] == call->call_site)
        return call->sp + known->words;
    size_t words = 0;
    while (words < LARGEST_FRAME_WORDS && call->sp[words] != call->call_site)
        words++;
    /* Later in a function, the frame's size may differ from call to call. */
    if (words > SMALL_FRAME_WORDS && follows_prologue(call))
        *known = (struct large_frame){call->hook_site, words};
    return call->sp + words;
}

/* Code without hooks, or arguments on the stack, can put a new call below dead ones. Their return
 * addresses have then been overwritten. */
static const struct frame *below_overwritten(const struct frame *top, const void *sp)
{
    const struct frame *survivor = top;
    for (const struct frame *frame = top;
         top - frame < CHECKED_CALLERS && is_near_above(frame->slot, sp); frame--)
        if (frame->slot + 1 == frame[-1].call.sp && *frame->slot != frame->call.call_site)
            survivor = frame - 1;
    return survivor;
}

static const struct frame *caller_of(const struct frame *top, const struct hook_call *call,
                                     const void *const *slot)
{
    if (top->call.function && top->slot < slot && is_on_signal_stack_without(slot, top->slot))
        return top;
    while (is_on_signal_stack(top->slot) && !is_on_signal_stack(slot))
        top--;
    while (top->call.function && top->slot < slot)
        top--;
    if (top->slot == slot) {
        const struct frame *inliner = inliner_of(top, call);
        if (inliner)
            return inliner;
        while (top->slot == slot)
            top--;
    }
    return below_overwritten(top, call->sp);
}

struct frames *frames_enter(struct frames *frames, const struct hook_call *call)
{
    const struct frame *top = frames->top;
    const struct frame *caller = top->call.sp == call->sp ? inliner_of(top, call) : NULL;
    const void *const *slot = caller ? top->slot : find_slot(call);
    close_above(frames, caller ? caller : caller_of(top, call, slot));
    if (frames->top == frames->last)
        frames = grow(frames);
    if (frames->top < frames->last) {
        frames->top[1] = (struct frame){*call, slot, jb_enter_address(call->function, JB_COMPILED)};
        frames->top++;
    }
    return frames;
}

/* Of the calls whose frames are gone, the outermost that fits. */
static const struct frame *find_returned(const struct frame *top, const struct hook_call *call)
{
    const struct frame *found = NULL;
    for (; top->call.function && (top->slot < call->sp || !found); top--)
        if (top->call.function == call->function && top->call.call_site == call->call_site)
            found = top;
    return found;
}

static const struct frame *find_running(const struct frame *top, const struct hook_call *call)
{
    for (; top->call.function; top--)
        if (top->call.function == call->function && top->slot >= call->sp)
            return top;
    return NULL;
}

void frames_leave(struct frames *frames, const struct hook_call *call)
{
    const struct frame *found =
        was_jumped_to(call) ? find_returned(frames->top, call) : find_running(frames->top, call);
    if (found)
        close_above(frames, found - 1);
}
