/* Threads that come, go, work and sleep in known ways.    usage: rhythms SCENARIO */
#include "program.h"

#include <sys/mman.h>

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, NULL) == 0);
    pthread_join(thread, NULL);
}

FRAME void hot(int ms)
{
    REPEAT_FOR_MS(ms, work());
}

FRAME void burst(void)
{
    work();
}

FRAME void nap(useconds_t us)
{
    usleep(us);
}

FRAME void *bursty(void *unused)
{
    REPEAT_FOR_MS(200, (burst(), nap(1500)));
    return unused;
}

FRAME void run_bursts(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, bursty, NULL) == 0);
    hot(200);
    pthread_join(thread, NULL);
}

FRAME void *late(void *unused)
{
    nap(300000);
    hot(200);
    return unused;
}

FRAME void run_crowd(void)
{
    start_idle_threads(1000);
    run_thread(late);
}

FRAME void *brief(void *unused)
{
    burst();
    burst();
    return unused;
}

FRAME void run_brief(void)
{
    for (int i = 0; i < 500; i++)
        run_thread(brief);
    printf("%d\n", (int)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1000000));
}

FRAME void run_wall(void)
{
    hot(200);
    nap(400000);
}

FRAME void *replace_program(void *unused)
{
    hot(100);
    execl("/proc/self/exe", "rhythms", "wall", NULL);
    return unused;
}

FRAME void run_exec(void)
{
    start_idle_threads(3);
    run_thread(replace_program);
    err(1, "exec");
}

FRAME void run_orphan(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, late, NULL) == 0);
    pthread_exit(NULL);
}

FRAME void called_back(void)
{
    hot(5);
}

/* Each new region shows only as a return address. */
FRAME void run_regions(void)
{
    /* push rax; call rdi; pop rax; ret */
    static const uint8_t code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
    for (int i = 0; i < 40; i++) {
        void *region = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(region != MAP_FAILED);
        memcpy(region, code, sizeof code);
        REQUIRE(mprotect(region, 4096, PROT_READ | PROT_EXEC) == 0);
        void (*call)(void (*)(void));
        memcpy(&call, &region, sizeof call);
        call(called_back);
    }
}

static const struct scenario scenarios[] = {
    {"bursts", run_bursts}, {"crowd", run_crowd},   {"brief", run_brief},     {"wall", run_wall},
    {"exec", run_exec},     {"orphan", run_orphan}, {"regions", run_regions}, {0},
};

int main(int argc, char **argv)
{
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
