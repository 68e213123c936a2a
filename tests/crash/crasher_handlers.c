/* Hosts that have handlers of their own. */
#include "crasher.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static struct sigaction replaced;
static sigjmp_buf recovery;

static void set_handler(void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGUSR1);
    REQUIRE(sigaction(SIGSEGV, &action, &replaced) == 0);
}

/* Only the crash handler keeps to what a handler may call. These know what they interrupt. */
static void describe(int number, siginfo_t *info, void *context)
{
    int os_errno = errno;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("signal %d at %p, errno %d, context %d, blocked: own %d, asked %d, other %d\n", number,
           info->si_addr, os_errno, context != NULL, sigismember(&mask, number),
           sigismember(&mask, SIGUSR1), sigismember(&mask, SIGUSR2));
    fflush(stdout);
}

static void one_shot(void)
{
    set_handler(describe, SA_RESETHAND | (arguments[0] ? SA_NODEFER : 0));
    install();
    install();
    errno = EDOM;
    through_jit(fault);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void recovering(void)
{
    signal(SIGSEGV, recover);
    install();
    for (volatile int i = 0; i < 3; i++)
        if (!sigsetjmp(recovery, 1))
            through_jit(fault);
}

static void chain(int number, siginfo_t *info, void *context)
{
    say("chaining");
    replaced.sa_sigaction(number, info, context);
}

static void sandwiched(void)
{
    install();
    set_handler(chain, 0);
    install();
    through_jit(fault);
}

static void ignoring(void)
{
    signal(SIGSEGV, SIG_IGN);
    install();
    raise(SIGSEGV);
    say("ignored");
    through_jit(fault);
}

#if defined(_SC_MINSIGSTKSZ)
#define SIGNAL_FRAME_BYTES ((size_t)sysconf(_SC_MINSIGSTKSZ))
#else
#define SIGNAL_FRAME_BYTES getauxval(AT_MINSIGSTKSZ)
#endif

/* It has room for the kernel's frame and 2 KiB. */
static void *set_small_stack(void)
{
    size_t size = SIGNAL_FRAME_BYTES + 2048;
    char *guard =
        mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(guard, 4096, PROT_NONE) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = guard + 4096, .ss_size = size}, NULL) == 0);
    return guard + 4096;
}

static void small_stack(void)
{
    void *ours = set_small_stack();
    install();
    stack_t stack;
    REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == ours);
    through_jit(fault);
}

FRAME void print_own_trace(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    static struct jb_frame frames[64];
    static char text[4096];
    int count = jb_backtrace(strcmp(arguments[0], "context") ? NULL : context, frames, 64, text,
                             sizeof text);
    _exit(jb_backtrace_print(STDERR_FILENO, frames, count));
}

static void own(void)
{
    jb_crash_thread_prepare();
    set_handler(print_own_trace, SA_ONSTACK);
    through_jit(arguments[1] ? NULL : fault);
}

FRAME void check_limits(void)
{
    struct jb_frame frames[64];
    char text[16];
    errno = EDOM;
    REQUIRE(jb_backtrace(NULL, NULL, 1, text, 1) == -EINVAL);
    REQUIRE(jb_backtrace(NULL, frames, 0, text, 1) == -EINVAL);
    REQUIRE(jb_backtrace(NULL, frames, 1, NULL, 1) == -EINVAL);
    REQUIRE(jb_backtrace_print(-1, frames, 0) == -EBADF);
    REQUIRE(jb_crash_handler_install(-1) == -EBADF && jb_crash_handler_install(999) == -EBADF);
    int count = jb_backtrace(NULL, frames, 64, NULL, 0);
    REQUIRE(count > 5 && frames[count - 1].flags & JB_FRAME_OUTERMOST && !*frames[0].name);
    REQUIRE(frames[0].start == check_limits && frames[1].flags & JB_FRAME_GENERATED);
    REQUIRE(jb_backtrace(NULL, frames, count, NULL, 0) == count);
    REQUIRE(frames[count - 1].flags & JB_FRAME_OUTERMOST);
    for (size_t size = 1; size < sizeof text; size++) {
        memset(text, '!', sizeof text);
        REQUIRE(jb_backtrace(NULL, frames, 3, text, size) == 3 && text[size] == '!');
        REQUIRE(!strncmp(frames[0].name, "check_limits", size - 1));
    }
    REQUIRE(errno == EDOM && jb_backtrace_print(STDERR_FILENO, frames, 3) == 0);
}

static void limits(void)
{
    through_jit(check_limits);
}

const struct scenario handler_scenarios[] = {
    {"one_shot", one_shot},       {"recovering", recovering},
    {"sandwiched", sandwiched},   {"ignoring", ignoring},
    {"small_stack", small_stack}, {"own", own},
    {"limits", limits},           {0},
};
