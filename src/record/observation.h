/* What a sampler sees, on its way to the thread that makes sense of it. */
#pragma once

#include "unwind/unwinder.h"

enum observation_kind {
    OBSERVED_SAMPLE,
    OBSERVED_MAPPING,
    OBSERVED_FORK, /* Of a thread too; then `pid` and `parent_pid` are equal. */
    OBSERVED_EXEC,
    OBSERVED_NAME,
    OBSERVED_EXIT,
    OBSERVED_LOST_CHANGES, /* Some of the five kinds above were missed. */
};

enum { THREAD_NAME_BYTES = 16 };

struct observed_sample {
    struct thread_snapshot user;   /* No register is known if the thread had no user-mode state. */
    const uint64_t *kernel_frames; /* Innermost first. */
    size_t kernel_frame_count;
    uint32_t extra_periods; /* It counts as this many more samples. */
    bool is_waiting;
};

struct observed_mapping {
    uint64_t address, size, file_offset;
    struct mapped_file file;
    bool is_shared;
};

struct observation {
    enum observation_kind kind;
    uint64_t time_ns;
    int pid, tid;
    union {
        struct observed_sample sample;
        struct observed_mapping mapping;
        struct {
            int parent_pid, parent_tid;
            bool is_from_perf_events;
        };
        char name[THREAD_NAME_BYTES]; /* Also for OBSERVED_EXEC. */
    };
};

/* Any thread may add to it. It copies all that an observation points to. */
struct observations;

struct observations *observations_new(void);
void observations_free(struct observations *queue);

/* While too many samples are waiting, further ones are counted as lost. Nothing else ever is. */
void observations_add(struct observations *queue, const struct observation *observation);
void observations_count_lost(struct observations *queue, uint64_t samples);
uint64_t observations_take_lost(struct observations *queue);

/* Tells a sampler that has the choice to copy deep stacks whole, up to this time. */
void observations_want_whole_stacks(struct observations *queue, uint64_t until_ns);
bool observations_are_whole_stacks_wanted(const struct observations *queue);

/* Passes on those up to `until_ns`, in order of time. One thread at a time may call it. */
void observations_deliver(struct observations *queue, uint64_t until_ns,
                          void (*receive)(void *context, const struct observation *observation),
                          void *context);
