/* What the benchmarks' C programs share. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void check(bool is_right, const char *what)
{
    if (!is_right) {
        fprintf(stderr, "%s: %s failed\n", program_invocation_short_name, what);
        exit(1);
    }
}

static inline double now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline double processor_ns(void)
{
    return now_ns(CLOCK_PROCESS_CPUTIME_ID);
}
