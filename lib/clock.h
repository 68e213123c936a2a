#pragma once

#include <stdint.h>
#include <time.h>

#define JBI_NS_PER_S UINT64_C(1000000000)

static inline uint64_t jbi_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * JBI_NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t jbi_clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return jbi_timespec_ns(time);
}

/* The clock of events. */
static inline uint64_t jbi_now_ns(void)
{
    return jbi_clock_ns(CLOCK_MONOTONIC);
}
