#pragma once

#include "lib/clock.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S JBI_NS_PER_S

static inline uint64_t timespec_ns(struct timespec time)
{
    return jbi_timespec_ns(time);
}

static inline struct timespec timespec_of_ns(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

static inline uint64_t clock_ns(clockid_t clock)
{
    return jbi_clock_ns(clock);
}

/* The clock of every event. */
static inline uint64_t now_ns(void)
{
    return jbi_now_ns();
}
