/* Where observations come from. */
#pragma once

#include "record/observation.h"

struct sampler_options {
    int pid; /* A child that is waiting to exec. Sampling starts when it does. */
    uint64_t period_ns;
    struct observations *queue;
};

struct sampler {
    const char *name;
    /* Afterwards the queue holds the cause of everything that happened before the call. */
    void (*collect)(struct sampler *sampler);
    /* Stops sampling, collects what is left and frees the sampler. */
    void (*close)(struct sampler *sampler);
};

struct error *perf_sampler_open(const struct sampler_options *options, struct sampler **sampler);
