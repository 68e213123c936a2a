/* What the recorded programs share. They measure their work in processor time, so that the number
 * of samples does not depend on how busy the machine is. */
#pragma once

#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps its own frame and its own name. */
#define FRAME __attribute__((noinline, used))

#define REQUIRE(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* Repeats a statement for this much of the thread's processor time. */
#define REPEAT_FOR_MS(ms, statement)                                                               \
    do {                                                                                           \
        uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (ms)*UINT64_C(1000000);              \
        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {                                       \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

/* About 0.2 ms of work in the caller's own code. */
__attribute__((always_inline)) static inline void work(void)
{
    uint64_t value = 1;
    for (int i = 0; i < 200000; i++) {
        value *= 0x9e3779b97f4a7c15;
        __asm__ volatile("" : "+r"(value));
    }
}

static inline void say(const char *line)
{
    REQUIRE(puts(line) >= 0 && fflush(stdout) == 0);
}

static inline void wait_for_child(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static inline void wait_for_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(2000);
}

static inline void *stay_idle(void *unused)
{
    pause();
    return unused;
}

static inline void start_idle_threads(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (pthread_t thread; count > 0; count--)
        REQUIRE(pthread_create(&thread, &small, stay_idle, NULL) == 0);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* `scenarios` ends with a zeroed row. */
static inline const struct scenario *find_scenario(const struct scenario *scenarios,
                                                   const char *name)
{
    for (; name && scenarios->name; scenarios++)
        if (strcmp(scenarios->name, name) == 0)
            return scenarios;
    errx(2, "the first argument must name a scenario");
}
