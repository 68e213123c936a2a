/* One address space of a recorded process, from its fork or exec to its next exec or its end. */
#pragma once

#include "record/session.h"

struct announcements {
    struct event_sink sink; /* Takes the code events that the files give. */
    VEC(struct follower *) followers;
    bool has_perf_map, has_any;
    uint64_t next_look_ns;
    uint64_t round; /* The last in which they were polled. */
};

struct recorded_process {
    struct shared shared;
    struct session *session;
    /* Held until we end, since a forked child goes on writing to its parent's files. */
    struct recorded_process *forked_from;
    uint32_t id;
    int pid;
    uint64_t start_ns;
    char name[THREAD_NAME_BYTES];
    size_t thread_count;
    const struct runtime *runtime; /* NULL if it is none that we know. */
    struct proc_identity identity;
    struct proc_root *root;

    struct address_space space;
    struct process_memory memory;
    struct unwinder *unwinder;
    struct unwind_listener listener;
    struct announcements announcements;
    bool has_generated_code, was_sampled_in_generated_code;

    struct u64map reported_mappings;
    struct u64map
        sampled_granules; /* Of generated code: when each last got a sample with no name. */
};

/* The caller holds the result. `before` is the process that forked it or that made the exec, if we
 * know it. */
struct recorded_process *process_new(struct session *session, const struct observation *birth,
                                     struct recorded_process *before);

void process_map(struct recorded_process *process, const struct observation *seen);

/* Takes EVENT_CODE_LOAD, _MOVE and _UNLOAD, and passes them on to the profile. */
void process_change_code(struct recorded_process *process, const struct event *event);

/* Makes sure that the profile can name a kernel address in this process. */
void process_report_kernel(struct recorded_process *process, uint64_t address);
