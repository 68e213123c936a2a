/* usage: paths SCENE.... For -finstrument-functions: tests/e2e/test_instrument.py has each scene's
 * call paths. It is not linked with libjitbeacon unless SWITCHES is defined. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef SWITCHES
#include <jitbeacon/jitbeacon.h>
#endif

#define CALLED static __attribute__((noinline))
#define UNTRACED static __attribute__((no_instrument_function))

static volatile int sink;
static sigjmp_buf landing;

CALLED void leaf(void)
{
    sink++;
}

CALLED void roomy(void)
{
    volatile char buffer[20000];
    buffer[0] = 1;
    sink += buffer[0];
    leaf();
}

CALLED void many(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    sink += a + b + c + d + e + f + g + h + i;
}

CALLED int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static inline __attribute__((always_inline)) void inlined(void)
{
    leaf();
}

CALLED void shapes(void)
{
    for (int i = 0; i < 3; i++) {
        char *scratch = alloca(100 + sink % 2);
        *(volatile char *)scratch = 0;
        inlined();
        roomy();
        many(sink, sink, sink, sink, sink, sink, sink, sink, sink);
    }
}

CALLED void thrower(void)
{
    siglongjmp(landing, 1);
}

CALLED void doomed(void)
{
    thrower();
    sink++;
}

CALLED void jumps(void)
{
    for (volatile int i = 0; i < 400; i++) {
        int pair[] = {2, 1};
        if (!sigsetjmp(landing, 0))
            doomed();
        else if (i % 4 == 0)
            leaf();
        else if (i % 4 == 1)
            roomy();
        else if (i % 4 == 2)
            qsort(pair, 2, sizeof *pair, compare);
    }
}

/* One call site, as an interpreter has. */
CALLED void dispatch(void)
{
    static void (*volatile const steps[])(void) = {thrower, leaf, doomed, leaf};
    for (volatile int i = 0; i < 40; i++)
        if (!sigsetjmp(landing, 0))
            steps[i % 4]();
}

CALLED void nest(int depth)
{
    if (depth == 0)
        siglongjmp(landing, 1);
    if (depth < 3 || !sigsetjmp(landing, 0))
        nest(depth - 1);
    sink++;
}

CALLED void unnest(void)
{
    nest(3);
    leaf();
}

CALLED void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    sink++;
}

CALLED void deep(void)
{
    descend(49999);
    leaf();
}

CALLED void quit(void)
{
    pthread_exit(NULL);
}

CALLED void *worker(void *unused)
{
    leaf();
    quit();
    return unused;
}

CALLED void threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        if (pthread_create(&thread, NULL, worker, NULL) == 0)
            pthread_join(thread, NULL);
}

CALLED void in_child(void)
{
    leaf();
    exit(0);
}

CALLED void forks(void)
{
    if (fork() == 0)
        in_child();
    wait(NULL);
    leaf();
}

static ucontext_t scheduler, contexts[2];

CALLED void yield(int self)
{
    swapcontext(&contexts[self], &scheduler);
    leaf();
}

CALLED void task(int self)
{
    yield(self);
    yield(self);
}

CALLED void coroutines(void)
{
    static char below[1 << 16];
    char above[1 << 16];
    for (int i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = i ? above : below, .ss_size = sizeof above};
        contexts[i].uc_link = &scheduler;
        makecontext(&contexts[i], (void (*)(void))task, 1, i);
    }
    for (volatile int turn = 0; turn < 6; turn++) {
        swapcontext(&scheduler, &contexts[turn % 2]);
        leaf();
    }
}

static volatile sig_atomic_t signal_count, escapes;

CALLED void in_handler(void)
{
    signal_count++;
}

CALLED void handler(int number)
{
    (void)number;
    in_handler();
    if (escapes)
        siglongjmp(landing, 1);
}

UNTRACED void set_timer(int first_us, int later_us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, later_us}, {0, first_us}}, NULL);
}

/* Most of these signals arrive within a hook. */
CALLED void interrupted(void)
{
    long leaf_count = 0;
    set_timer(100, 100);
    for (; signal_count < 300; leaf_count++)
        leaf();
    set_timer(0, 0);
    printf("%d %ld\n", signal_count, leaf_count);
}

CALLED void signals(void)
{
    char above[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof above}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

CALLED void timeouts(void)
{
    signal(SIGALRM, handler);
    leaf();
    escapes = 1;
    while (signal_count < 50) {
        if (!sigsetjmp(landing, 1))
            for (set_timer(200, 0);;)
                leaf();
        roomy();
    }
}

#ifdef OWN_MALLOC
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    leaf();
    return __libc_malloc(size);
}
#endif

#ifdef SWITCHES
CALLED void switch_to(int (*change)(const char *))
{
    change("calls");
    leaf();
}

CALLED void switches(void)
{
    switch_to(jb_enable);
    roomy();
    switch_to(jb_disable);
    roomy();
    switch_to(jb_enable);
    roomy();
}
#endif

int main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
    for (int i = 1; i < argc; i++)                                                                 \
        if (strcmp(argv[i], #name) == 0)                                                           \
    name()
    SCENE(shapes);
    SCENE(jumps);
    SCENE(dispatch);
    SCENE(unnest);
    SCENE(deep);
    SCENE(threads);
    SCENE(forks);
    SCENE(coroutines);
    SCENE(signals);
    SCENE(timeouts);
#ifdef SWITCHES
    SCENE(switches);
#endif
    return 0;
}
