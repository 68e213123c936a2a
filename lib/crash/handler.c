/* The crash handler: taking turns to report, and then doing what would have happened without it. */
#include "lib/crash/crash.h"
#include "lib/crash/report.h"
#include "lib/crash/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

enum { LAYER_COUNT = 4, PATIENCE_MS = 10000 };

/* A host may put a handler over ours that chains to it, and then install ours again. Each such
 * layer has its own entry point and earlier action, so the chain cannot become a loop. */
static struct chain {
    struct sigaction earlier[LAYER_COUNT];
    unsigned layer_count;
} chains[JBI_CRASH_SIGNAL_COUNT];

static int trace_fd;

/* These hold a thread's identity, or 0. After a fork, one of another process counts as 0. */
static uint64_t reporter, killer;
static unsigned waiting_count;

/* For the reporter. */
static struct {
    uint64_t thread;
    const void *context;
    unsigned layer;
} last_report;

static uint64_t identity(void)
{
    return (uint64_t)getpid() << 32 | (uint32_t)syscall(SYS_gettid);
}

static bool claim(uint64_t *role, uint64_t self) /* NOLINT(readability-non-const-parameter) */
{
    uint64_t holder = LOAD(*role);
    return holder >> 32 != self >> 32 &&
           __atomic_compare_exchange_n(role, &holder, self, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

/* Sleeps for a millisecond, unless patience has run out. */
static bool wait_more(unsigned *waited_ms)
{
    if (++*waited_ms > PATIENCE_MS)
        return false;
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1000000}, NULL);
    return true;
}

static void report(uint64_t self, unsigned layer, int number, siginfo_t *info, ucontext_t *context)
{
    __atomic_add_fetch(&waiting_count, 1, __ATOMIC_SEQ_CST);
    bool has_turn;
    for (unsigned waited_ms = 0; !(has_turn = claim(&reporter, self)) && wait_more(&waited_ms);)
        continue;
    __atomic_sub_fetch(&waiting_count, 1, __ATOMIC_SEQ_CST);
    if (!has_turn)
        return;
    if (last_report.thread != self || last_report.context != context || last_report.layer <= layer)
        jbi_report_write(LOAD(trace_fd), number, info, context);
    last_report.thread = self;
    last_report.context = context;
    last_report.layer = layer;
    STORE(reporter, 0);
}

static void restore_default(int number)
{
    static const struct sigaction default_action = {.sa_handler = SIG_DFL};
    sigaction(number, &default_action, NULL);
}

/* qemu-user would take the siginfo of a fault for a fault of its own. Unlike Linux, it cannot say
 * whether there is a seccomp filter. */
static bool can_resend(const siginfo_t *info)
{
    return info && (syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) >= 0 || errno != EINVAL);
}

/* The signal is sent again and arrives as the handler returns, so that a core has the registers and
 * the siginfo of the crash itself. The first thread to crash ends the process, after the others'
 * reports; it keeps the turn, so that none is cut off half written. */
static void die(uint64_t self, bool is_killer, int number, siginfo_t *info, ucontext_t *context)
{
    unsigned waited_ms = 0;
    while (!(is_killer && !LOAD(waiting_count) && claim(&reporter, self)) && wait_more(&waited_ms))
        continue;
    restore_default(number);
    if (context)
        sigdelset(&context->uc_sigmask, number);
    if (!can_resend(info) || syscall(SYS_rt_tgsigqueueinfo, getpid(), (int)self, number, info) != 0)
        syscall(SYS_tgkill, getpid(), (int)self, number);
}

static void call_earlier(const struct sigaction *earlier, int number, siginfo_t *info,
                         ucontext_t *context, int os_errno)
{
    if (context) {
        uint64_t mask, added; /* The kernel's masks, which are all that a context has room for. */
        __builtin_memcpy(&mask, &context->uc_sigmask, sizeof mask);
        __builtin_memcpy(&added, &earlier->sa_mask, sizeof added);
        mask |= added | (earlier->sa_flags & SA_NODEFER ? 0 : UINT64_C(1) << (number - 1));
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, JBI_KERNEL_MASK_BYTES);
    }
    if (earlier->sa_flags & SA_RESETHAND)
        restore_default(number);
    errno = os_errno;
    if (earlier->sa_flags & SA_SIGINFO)
        earlier->sa_sigaction(number, info, context);
    else
        earlier->sa_handler(number);
}

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A host's handler that chains to this one may pass neither `info` nor `context`. */
static void handle(unsigned layer, int number, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *earlier = &chains[jbi_crash_signal_index(number)].earlier[layer];
    /* The kernel lets nobody ignore a fault. */
    if (earlier->sa_handler == SIG_IGN && (!info || info->si_code <= 0))
        return;
    int os_errno = errno;
    uint64_t self = identity();
    if (LOAD(reporter) == self && info && context) {
        jbi_report_rescue(number, info, context);
    } else if (is_function(earlier)) {
        if (context)
            report(self, layer, number, info, context);
        call_earlier(earlier, number, info, context, os_errno);
        return;
    } else if (getpid() == 1 && info && context && info->si_code <= 0) {
        report(self, layer, number, info, context); /* Only a fault ends a container's init. */
    } else {
        bool is_killer = claim(&killer, self);
        if (context)
            report(self, layer, number, info, context);
        die(self, is_killer, number, info, context);
    }
    errno = os_errno;
}

#define ENTRY_POINT(layer)                                                                         \
    static void handle_##layer(int number, siginfo_t *info, void *context)                         \
    {                                                                                              \
        handle(layer, number, info, context);                                                      \
    }

ENTRY_POINT(0)
ENTRY_POINT(1)
ENTRY_POINT(2)
ENTRY_POINT(3)

static void (*const entry_points[LAYER_COUNT])(int, siginfo_t *, void *) = {handle_0, handle_1,
                                                                            handle_2, handle_3};

static int install(int number, struct chain *chain)
{
    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0)
        return -errno;
    unsigned layer = is_function(&current) ? chain->layer_count : 0;
    for (unsigned i = 0; i < chain->layer_count; i++) {
        if (current.sa_sigaction == entry_points[i])
            return 0;
        if (current.sa_handler == chain->earlier[i].sa_handler)
            layer = i;
    }
    if (layer == LAYER_COUNT)
        return -EBUSY;
    chain->earlier[layer] = current;
    chain->layer_count = layer + 1;
    int restart = is_function(&current) ? current.sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = entry_points[layer],
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    sigfillset(&ours.sa_mask);
    return sigaction(number, &ours, NULL) == 0 ? 0 : -errno;
}

/* The loader binds a function at its first call, and saves every register on the stack to do so:
 * 3 KiB with AVX-512. These are the ones that the handler calls on the host's alternate stack. */
static void bind_early(void)
{
    identity();
    sigset_t mask;
    jbi_block_other_signals(SIG_BLOCK, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaddset(&mask, SIGSEGV);
    sigdelset(&mask, SIGSEGV);
}

static int install_all(int fd)
{
    int mode = fcntl(fd, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
        return -EBADF;
    int result = jbi_report_reserve() ? jbi_crash_thread_prepare() : -ENOMEM;
    if (result < 0)
        return result;
    STORE(trace_fd, fd);
    bind_early();
    jbi_crash_start_adopting();
    for (size_t i = 0; i < JBI_CRASH_SIGNAL_COUNT; i++) {
        int status = install(jbi_crash_signals[i].number, &chains[i]);
        result = result ? result : status;
    }
    return result;
}

int jbi_crash_handler_install(int fd)
{
    int os_errno = errno, result = install_all(fd);
    errno = os_errno;
    return result;
}
