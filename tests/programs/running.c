/* Programs to attach to. Each says "ready" and its pid once its threads are in place.
 *
 *   running SCENARIO [NUMBER] */
#include "announce.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#define FOR_EVER(statement) REPEAT_FOR_MS(1000000, statement)

static long number;
static pthread_barrier_t all_started;

static void say_ready(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    REQUIRE(pthread_create(&thread, &small, run, argument) == 0);
    return thread;
}

FRAME void *spin(void *name)
{
    pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&all_started);
    FOR_EVER(work());
    return NULL;
}

FRAME void *rest(void *unused)
{
    pthread_setname_np(pthread_self(), "resting");
    pthread_barrier_wait(&all_started);
    while (pause() < 0)
        continue;
    return unused;
}

/* One busy thread, the last, after NUMBER that rest. */
static void start_crowd(void)
{
    pthread_barrier_init(&all_started, NULL, number + 2);
    for (long i = 0; i < number; i++)
        start_thread(rest, NULL);
    start_thread(spin, "spinner");
    pthread_barrier_wait(&all_started);
    say_ready();
}

FRAME void run_crowd(void)
{
    start_crowd();
    pause();
}

FRAME void run_headless(void)
{
    start_crowd();
    pthread_exit(NULL);
}

FRAME void run_undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    say_ready();
    pause();
}

FRAME void *early_work(void *unused)
{
    wait_for_file("go");
    REPEAT_FOR_MS(300, work());
    return unused;
}

FRAME void *late_work(void *unused)
{
    REPEAT_FOR_MS(300, work());
    return unused;
}

FRAME void child_work(void)
{
    REPEAT_FOR_MS(300, work());
}

FRAME void run_family(void)
{
    pthread_t early = start_thread(early_work, NULL);
    pthread_setname_np(early, "early");
    say_ready();
    wait_for_file("go");
    pid_t child = fork();
    if (child == 0) {
        child_work();
        _exit(0);
    }
    pthread_join(start_thread(late_work, NULL), NULL);
    pthread_join(early, NULL);
    wait_for_child(child);
}

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

FRAME void *gated_work(void *unused)
{
    pthread_setname_np(pthread_self(), "gated");
    pthread_rwlock_rdlock(&gate);
    REPEAT_FOR_MS(10, work());
    return unused;
}

/* Is starting threads while a recorder attaches. The last 100 then each do the same work. */
FRAME void run_growing(void)
{
    enum { KEPT = 100 };
    pthread_barrier_init(&all_started, NULL, number + 1);
    for (long i = 0; i < number; i++)
        start_thread(rest, NULL);
    pthread_barrier_wait(&all_started);
    pthread_rwlock_wrlock(&gate);
    say_ready();
    wait_for_file("jitbeacon.jbp");
    pthread_t threads[KEPT];
    for (int i = 0; i < KEPT; i++) {
        threads[i] = start_thread(gated_work, NULL);
        usleep(500);
    }
    wait_for_file("go");
    pthread_rwlock_unlock(&gate);
    for (int i = 0; i < KEPT; i++)
        pthread_join(threads[i], NULL);
}

FRAME void inner_frame(int *address)
{
    say_ready();
    wait_for_file("crash");
    *(volatile int *)address = 1;
}

/* Calls its argument, with no frame pointer and no table. */
static const uint8_t caller[] = {0x55, 0x48, 0x89, 0xf8, 0x31, 0xff,
                                 0x31, 0xed, 0xff, 0xd0, 0x5d, 0xc3};

static uint8_t *compile_caller(struct announcer *announcer, const char *name)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, caller, sizeof caller);
    announce(announcer, "replaced_long_ago", code, sizeof caller);
    announce(announcer, name, code, sizeof caller);
    fflush(NULL);
    return code;
}

/* NUMBER says how to announce: 0 not at all, 1 by jitdump, 2 by perf map. */
static struct announcer open_announcer(void)
{
    struct announcer announcer = {0};
    if (number == 1)
        announcer_open_dump(&announcer, getenv("JIT_DIR") ? getenv("JIT_DIR") : ".");
    if (number == 2)
        announcer_open_map(&announcer);
    return announcer;
}

FRAME void *crash_under_jit(void *unused)
{
    struct announcer announcer = open_announcer();
    pthread_setname_np(pthread_self(), "crasher");
    ((void (*)(void (*)(int *)))compile_caller(&announcer, "jit \033[1mcaller"))(inner_frame);
    return unused;
}

FRAME void run_crash(void)
{
    pthread_join(start_thread(crash_under_jit, NULL), NULL);
}

FRAME void busy_frame(void)
{
    say_ready();
    while (access("exit", F_OK) != 0)
        work();
}

/* It has also announced and freed code where a library lies now. */
FRAME void run_jit(void)
{
    struct announcer announcer = open_announcer();
    announce(&announcer, "freed_long_ago", (const uint8_t *)busy_frame, 64);
    ((void (*)(void (*)(void)))compile_caller(&announcer, "jit_caller"))(busy_frame);
}

FRAME void *wait_in_epoll(void *timeout_ms)
{
    struct epoll_event event;
    int fd = epoll_create1(0);
    for (;;)
        if (epoll_wait(fd, &event, 1, (int)(intptr_t)timeout_ms) != 0)
            say("interrupted");
        else
            say("timed out");
}

static volatile sig_atomic_t signal_count;

static void count_signal(int signal_number)
{
    (void)signal_number;
    signal_count++;
}

/* Waits in ways that a stop would break, and counts the signals that it sends itself. */
FRAME void run_sensitive(void)
{
    start_thread(wait_in_epoll, (void *)-1);
    start_thread(wait_in_epoll, (void *)500);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    say_ready();
    int sent = 0;
    for (; access("exit", F_OK) != 0; sent++)
        raise(SIGUSR1);
    printf("lost %d\n", sent - signal_count);
}

static int hold_parent(void *unused)
{
    (void)unused;
    say_ready();
    return pause();
}

/* Until its child execs or ends, a parent that shares its memory sleeps uninterruptibly. */
FRAME void run_stuck(void)
{
    static char stack[1 << 16];
    clone(hold_parent, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

static const struct scenario scenarios[] = {
    {"crowd", run_crowd},
    {"headless", run_headless},
    {"undumpable", run_undumpable},
    {"family", run_family},
    {"growing", run_growing},
    {"crash", run_crash},
    {"jit", run_jit},
    {"sensitive", run_sensitive},
    {"stuck", run_stuck},
    {0},
};

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* For machines with Yama. */
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
