/* A seeded program that uses the call profiler at random, beside a model of what that should count.
 * Its threads take turns, so a seed always gives the same run. */
#pragma once

#include "traced.h"

enum feature {
    WITH_REPAIRS = 1,
    WITH_THREADS = 2,
    WITH_COROUTINES = 4,
    WITH_SWITCHING = 8,
    WITH_FORKS = 16,
    WITH_ALL = 31,
};

struct random_program {
    uint64_t seed;
    const char *mode;
    unsigned features, steps, function_count;
    bool outgrows_budget; /* Then only the sums for each function and type are compared. */
};

/* Ends the process with a failure unless its file is just as the model says. */
void run_random_program(const struct random_program *wanted);
