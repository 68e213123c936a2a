/* Every thread's stack at one moment, of a running process or of a core. */
#pragma once

#include "model/profile.h"

struct dumped_thread {
    uint32_t tid;
    char name[16];       /* "" in a core, which keeps only the process's. */
    const char *state;   /* A few words, or "". */
    const char *problem; /* Why it has no stack, or NULL. */
    uint32_t sample;     /* In the profile, which names its frames. */
    /* Innermost first. For a caller, the return address. */
    VEC(uint64_t) addresses;
    int signal; /* That it died of, or 0. */
    bool has_fault_address;
    uint64_t fault_address;
};

struct stack_dump {
    struct profile *profile; /* Of one process. */
    VEC(struct dumped_thread) threads;
    uint64_t stopped_ns; /* The longest from asking a thread to stop to letting it go. */
};

static inline void stack_dump_free(struct stack_dump *dump)
{
    if (dump->profile)
        profile_close(dump->profile);
    VEC_FOR (thread, dump->threads)
        VEC_FREE(thread->addresses);
    VEC_FREE(dump->threads);
}
