/* Native code whose true stacks are known.    usage: native SCENARIO */
#include "program.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

FRAME void hot(int ms)
{
    REPEAT_FOR_MS(ms, work());
}

FRAME void middle(void)
{
    hot(300);
}

FRAME void outer(void)
{
    middle();
}

FRAME void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    hot(200);
    return NULL;
}

FRAME void run_threads(void)
{
    static char names[][16] = {"worker-0", "worker-1", "worker-2", "worker-3"};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, worker, names[i]) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

FRAME void in_child(void)
{
    hot(200);
}

FRAME void run_fork(void)
{
    pid_t child = fork();
    if (child == 0) {
        in_child();
        _exit(0);
    }
    hot(200);
    wait_for_child(child);
}

FRAME void run_exec(void)
{
    hot(200);
    execl("/proc/self/exe", "native", "chain", NULL);
    err(1, "exec");
}

FRAME int compare(const void *left, const void *right)
{
    work();
    return *(const int *)left - *(const int *)right;
}

FRAME void run_qsort(void)
{
    int numbers[32] = {0};
    REPEAT_FOR_MS(300, qsort(numbers, 32, sizeof *numbers, compare));
}

FRAME void run_vdso(void)
{
    /* The coarse clock needs no system call, whatever the machine's clock source. */
    REPEAT_FOR_MS(300, for (int i = 0; i < 20000; i++) clock_ns(CLOCK_MONOTONIC_COARSE));
}

FRAME void on_signal(int number)
{
    (void)number;
    hot(300);
}

FRAME void run_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
}

FRAME void run_reads(void)
{
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    REPEAT_FOR_MS(300, REQUIRE(read(zero, buffer, sizeof buffer) > 0));
}

FRAME int descend(int depth)
{
    volatile char padding[1024] = {0};
    if (depth > 1)
        return descend(depth - 1) + padding[0];
    hot(300);
    return 0;
}

FRAME void run_deep(void)
{
    descend(200);
}

FRAME void first_half(void)
{
    hot(500);
}

FRAME void second_half(void)
{
    hot(500);
}

/* Lets a test act on the recorder between two stretches of work, and after them. */
FRAME void run_halves(void)
{
    first_half();
    say("half");
    wait_for_file("go");
    second_half();
    say("done");
    wait_for_file("exit");
}

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

/* Waits for a signal, then long enough for a second copy of it to arrive. */
FRAME void run_count(void)
{
    const struct sigaction action = {.sa_handler = count_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    hot(100);
    say("ready");
    while (!signal_count)
        usleep(2000);
    hot(300);
    printf("signals=%d\n", signal_count);
}

static const struct scenario scenarios[] = {
    {"chain", outer},     {"threads", run_threads}, {"fork", run_fork},     {"exec", run_exec},
    {"qsort", run_qsort}, {"vdso", run_vdso},       {"signal", run_signal}, {"reads", run_reads},
    {"deep", run_deep},   {"halves", run_halves},   {"count", run_count},   {0},
};

int main(int argc, char **argv)
{
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
