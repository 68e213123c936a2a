/* The open calls on one machine stack. The compiler's hooks carry no token, and a longjmp or an
 * exception may skip them, so each token is kept with its call's place on the stack. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

/* What a hook is told, and where it was called from. */
struct hook_call {
    const void *function;
    const void *call_site; /* The machine frame's return address, shared by inlined calls. */
    const void *hook_site;
    const void *const *sp;
};

struct frame {
    struct hook_call call;
    const void *const *slot; /* Where `call_site` is kept, or at worst a copy below that. */
    jb_token token;
};

struct frames {
    struct frame *top, *last;
    struct jb_coroutine *coroutine; /* NULL for a thread's own stack. */
    size_t mapped_bytes;
    /* While it is suspended. */
    struct frames *next;
    const void *context;
    uint64_t serial;
    struct frame bottom[]; /* The first has no function, and is never closed. */
};

/* A stack that the program has left may be unmapped, so we read only this far above a live frame.
 */
enum { NEAR_BYTES = 4096 };

static inline bool is_near_above(const void *address, const void *sp)
{
    return (uintptr_t)address - (uintptr_t)sp - 1 < NEAR_BYTES;
}

/* The usual case: the return address lies just below the caller's stack pointer. */
static inline bool is_called_by(const struct frame *caller, struct hook_call call)
{
    return is_near_above(caller->call.sp, call.sp) && caller->call.sp[-1] == call.call_site;
}

/* A function calls its hook within this many bytes of its start. */
enum { PROLOGUE_BYTES = 256 };

static inline bool follows_prologue(const struct hook_call *call)
{
    return (uintptr_t)call->hook_site - (uintptr_t)call->function < PROLOGUE_BYTES;
}

/* True only for the plain cases. frames_enter knows the rest. */
static inline bool is_inlined_in(const struct frame *top, struct hook_call call)
{
    if (top->call.sp != call.sp || top->call.call_site != call.call_site || follows_prologue(&call))
        return false;
    for (; top->call.sp == call.sp; top--)
        if (top->call.hook_site == call.hook_site)
            return false;
    return true;
}

/* Whether the function gave up its frame before its last hook. */
static inline bool was_jumped_to(const struct hook_call *call)
{
    return call->hook_site == call->call_site;
}

/* Returns NULL if there is no memory. */
struct frames *frames_new(void);
void frames_free(struct frames *frames);

/* Returns `frames`, which may have moved. */
struct frames *frames_enter(struct frames *frames, const struct hook_call *call);
void frames_leave(struct frames *frames, const struct hook_call *call);
void frames_leave_all(struct frames *frames);

/* Forgets an only call that has no token. Returns whether no call is open. */
bool frames_drop_untraced(struct frames *frames);

/* For a hook that was jumped out of: it may have entered a call, and not yet kept the token. */
void frames_recover(struct frames *frames);

/* The lowest place on the stack that holds the return address of a call that is being entered. */
const void *const *find_slot(const struct hook_call *call);

/* Whether `sp` is on the thread's alternate signal stack while `other` is not. A system call. */
bool is_on_signal_stack_without(const void *sp, const void *other);
