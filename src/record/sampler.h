/* Where observations come from. */
#pragma once

#include "record/observation.h"
#include "record/record.h"

struct sampler_options {
    int pid;
    uint64_t period_ns;
    struct observations *queue;
    /* The process is running already, and is no child of ours. The sampler follows all its threads
     * and those that come later; what was there before is the caller's to observe. Otherwise it is
     * a child that is waiting to exec, and sampling starts when it does. */
    bool is_attach;
    bool counts_waiting;            /* Sample threads that are off the processor too. */
    void (*tell)(const char *line); /* As in record_options. */
};

struct sampler {
    const char *name;
    /* Afterwards the queue holds the cause of everything that happened before the call. */
    void (*collect)(struct sampler *sampler);
    /* Stops sampling, collects what is left and frees the sampler. */
    void (*close)(struct sampler *sampler);
    /* For a sampler that has to wait for the child itself; else NULL. Like waitpid with WNOHANG and
     * WUNTRACED. The sampler sends us SIGCHLD when there is something to take. */
    bool (*take_wait_status)(struct sampler *sampler, int *wait_status);
    /* For a sampler that makes many signals, each of which would wake a thread that is polling a
     * signalfd; else NULL. Sleeps, but ends early when there is a wait status to take. */
    void (*pause)(struct sampler *sampler, uint64_t pause_ns);
};

/* With SAMPLER_AUTO it takes perf events, or tells the user why it takes ptrace. */
struct error *sampler_open(enum sampler_choice choice, const struct sampler_options *options,
                           struct sampler **sampler);

struct error *perf_sampler_open(const struct sampler_options *options, struct sampler **sampler);
struct error *ptrace_sampler_open(const struct sampler_options *options, struct sampler **sampler);
