/* The two functions that -finstrument-functions calls. */
#include "hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/mman.h>

#define RARE __attribute__((noinline, cold))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define THIS_CALL(function, call_site)                                                             \
    ((struct hook_call){function, call_site, __builtin_return_address(0), __builtin_dwarf_cfa()})

typedef void hook(void *function, void *call_site);

/* A hook cannot run within another, as that of a signal handler or of the program's malloc would.
 * It is put off until the outer one ends. */
enum { DEFERRED_LIMIT = 1 << 16 };
struct deferred {
    const void *function;
    bool is_leave;
    uint32_t outer; /* While it is open: one more than its caller's index, or 0. */
    jb_token token;
};

static _Thread_local struct {
    struct frames *frames;
    /* The stack pointer and the return address of the hook that is running. */
    const void *const *busy_sp;
    const void *busy_site;
    uint32_t deferred_count;
    bool is_in_coroutine;
    bool is_idle; /* Tracing was off when it last looked, and it has no open call. */
    struct deferred *deferred;
} thread;

static bool has_run, has_thread_key;
static pthread_key_t thread_key;
static hook *others_enter, *others_exit;

bool hooks_have_run(void)
{
    return __atomic_load_n(&has_run, __ATOMIC_ACQUIRE);
}

static inline void begin_busy(struct hook_call call)
{
    thread.busy_site = call.hook_site;
    SIGNAL_FENCE();
    thread.busy_sp = call.sp;
    SIGNAL_FENCE();
    thread.busy_site = call.hook_site; /* A handler may have come between the two. */
}

static RARE void defer(const void *function, bool is_leave)
{
    if (!thread.deferred)
        return;
    uint32_t index = __atomic_fetch_add(&thread.deferred_count, 1, __ATOMIC_RELAXED);
    if (index < DEFERRED_LIMIT)
        thread.deferred[index] = (struct deferred){.function = function, .is_leave = is_leave};
}

static RARE void replay_deferred(void)
{
    begin_busy(THIS_CALL(NULL, NULL));
    struct deferred *events = thread.deferred;
    uint32_t done = 0, open = 0, count = thread.deferred_count;
    do {
        for (; done < count && done < DEFERRED_LIMIT; done++) {
            if (!events[done].is_leave) {
                events[done].token = jb_enter_address(events[done].function, JB_COMPILED);
                events[done].outer = open;
                open = done + 1;
            } else if (open) {
                jb_leave(events[open - 1].token);
                open = events[open - 1].outer;
            }
        }
        for (; open; open = events[open - 1].outer)
            jb_leave(events[open - 1].token);
    } while (!__atomic_compare_exchange_n(&thread.deferred_count, &count, 0, false,
                                          __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    thread.busy_sp = NULL;
}

static inline void end_busy(void)
{
    SIGNAL_FENCE();
    thread.busy_sp = NULL;
    SIGNAL_FENCE();
    if (thread.deferred_count)
        replay_deferred();
}

/* Whether a signal handler has jumped out of the hook that it interrupted. */
static bool is_abandoned(const struct hook_call *call, bool is_leave)
{
    if ((is_leave ? call->sp : find_slot(call)) >= thread.busy_sp)
        return !is_on_signal_stack_without(call->sp, thread.busy_sp);
    return thread.busy_sp[-1] != thread.busy_site;
}

bool hooks_hold(const void *sp, const void *return_address)
{
    if (thread.busy_sp)
        return false;
    begin_busy((struct hook_call){.hook_site = return_address, .sp = sp});
    return true;
}

void hooks_release(void)
{
    end_busy();
}

struct frames *hooks_exchange_frames(struct frames *frames)
{
    struct frames *old = thread.frames;
    thread.frames = frames;
    thread.is_in_coroutine = !frames;
    thread.is_idle = false;
    return old;
}

/* A later destructor that is instrumented starts the thread again, and so brings us back. */
static void end_thread(void *unused)
{
    (void)unused;
    begin_busy(THIS_CALL(NULL, NULL));
    struct frames *frames = thread.frames;
    struct deferred *deferred = thread.deferred;
    thread.frames = NULL;
    thread.deferred = NULL;
    SIGNAL_FENCE();
    thread.deferred_count = 0;
    if (frames) {
        frames_leave_all(frames);
        frames_free(frames);
    }
    munmap(deferred, DEFERRED_LIMIT * sizeof *deferred);
    end_busy();
}

#ifndef INSTRUMENT_ARCHIVE
/* When we are preloaded, we would hide the hooks of a library that the program was linked with. */
static hook *find_others(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    Dl_info owner, libc;
    bool is_others = next && dladdr(next, &owner) && dladdr(gnu_get_libc_version(), &libc) &&
                     owner.dli_fbase != libc.dli_fbase;
    return is_others ? (hook *)next : NULL;
}
#endif

static void start_process(void)
{
#ifndef INSTRUMENT_ARCHIVE
    others_enter = find_others("__cyg_profile_func_enter");
    others_exit = find_others("__cyg_profile_func_exit");
#endif
    has_thread_key = pthread_key_create(&thread_key, end_thread) == 0;
    __atomic_store_n(&has_run, !others_enter && !others_exit, __ATOMIC_RELEASE);
}

static void start_frames(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_process);
    if (!has_run)
        return;
    if (!thread.deferred) {
        void *memory = mmap(NULL, DEFERRED_LIMIT * sizeof *thread.deferred, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            return;
        if (has_thread_key)
            pthread_setspecific(thread_key, memory);
        thread.deferred = memory;
    }
    struct frames *frames = frames_new();
    if (frames && thread.is_in_coroutine && (frames->coroutine = jb_coroutine_new()))
        jb_coroutine_switch(frames->coroutine, 0);
    thread.frames = frames;
}

static __attribute__((noinline)) void run_hook(const void *function, const void *call_site,
                                               const void *hook_site, const void *const *sp,
                                               bool is_leave)
{
    struct hook_call call = {function, call_site, hook_site, sp};
    thread.is_idle = false;
    if (thread.busy_sp) {
        if (!is_abandoned(&call, is_leave)) {
            defer(function, is_leave);
            return;
        }
        begin_busy(call);
        if (thread.frames)
            frames_recover(thread.frames);
        end_busy();
    }
    begin_busy(call);
    if (!thread.frames) {
        int os_errno = errno;
        start_frames();
        errno = os_errno;
    }
    if (thread.frames && is_leave)
        frames_leave(thread.frames, &call);
    else if (thread.frames)
        thread.frames = frames_enter(thread.frames, &call);
    thread.is_idle = thread.frames && !jb_calls_mode() && frames_drop_untraced(thread.frames);
    end_busy();
    hook *others = is_leave ? others_exit : others_enter;
    if (others)
        others((void *)function, (void *)call_site);
}

/* In what follows every call is a tail call, so the usual cases save few registers. */

static RARE void enter_new_path(struct frame *frame)
{
    frame->token = jb_enter_address(frame->call.function, JB_COMPILED);
    end_busy();
}

static RARE void leave_out_of_turn(jb_token token)
{
    jb_leave(token);
    end_busy();
}

static inline void push(struct frames *frames, struct hook_call call, const void *const *slot)
{
    struct frame *frame = frames->top + 1;
    *frame = (struct frame){call, slot, 0};
    SIGNAL_FENCE();
    frames->top = frame;
    uint32_t mode = jb_calls_mode();
    uint64_t key = JB_KEY_ADDRESS | (uintptr_t)call.function;
    if (mode && !(frame->token = jb_calls_push(jb_calls_self, mode, key, JB_COMPILED)))
        enter_new_path(frame);
    else
        end_busy();
}

static __attribute__((noinline)) void enter(const void *function, const void *call_site,
                                            const void *hook_site, const void *const *sp)
{
    struct hook_call call = {function, call_site, hook_site, sp};
    if (LIKELY(!thread.busy_sp)) {
        begin_busy(call);
        struct frames *frames = thread.frames;
        if (LIKELY(frames && frames->top < frames->last)) {
            const struct frame *top = frames->top;
            bool is_called = is_called_by(top, call);
            if (LIKELY(is_called) || is_inlined_in(top, call)) {
                push(frames, call, is_called ? top->call.sp - 1 : top->slot);
                return;
            }
        }
        thread.busy_sp = NULL;
    }
    run_hook(function, call_site, hook_site, sp, false);
}

static inline void leave(struct hook_call call)
{
    if (LIKELY(!thread.busy_sp)) {
        begin_busy(call);
        struct frames *frames = thread.frames;
        struct frame *top = frames ? frames->top : NULL;
        if (LIKELY(top && top->call.function == call.function &&
                   (was_jumped_to(&call) ? top->slot + 1 : top->call.sp) == call.sp)) {
            frames->top = top - 1;
            if (top->token && !jb_calls_pop(jb_calls_self, jb_calls_mode(), top->token))
                leave_out_of_turn(top->token);
            else
                end_busy();
            return;
        }
        thread.busy_sp = NULL;
    }
    run_hook(call.function, call.call_site, call.hook_site, call.sp, true);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose these names. */
EXPORTED void __cyg_profile_func_enter(void *function, void *call_site)
{
    if (!thread.is_idle || jb_calls_mode())
        enter(function, call_site, __builtin_return_address(0), __builtin_dwarf_cfa());
}

EXPORTED void __cyg_profile_func_exit(void *function, void *call_site)
{
    if (!thread.is_idle)
        leave(THIS_CALL(function, call_site));
}

#ifndef INSTRUMENT_ARCHIVE
/* Or ASan would end a program that we are preloaded into. We replace nothing that it needs. */
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
#endif
/* NOLINTEND(bugprone-reserved-identifier) */
