/* What the parts of a replay share. The recorder's tracker cannot serve here: it asks the living
 * process and /proc, where these pids are by now nobody's or someone else's. */
#pragma once

#include "formats/perf_data.h"
#include "record/observation.h"
#include "record/replay.h"
#include "record/session.h"
#include "record/stack_table.h"

#include <sys/stat.h>

/* One address space, from a fork or an exec to the next exec. */
struct replayed_process {
    struct target_memory memory; /* Its generated code, as far as jitdumps have that. */
    uint32_t id;                 /* NO_ID until the profile has it. */
    int pid;
    uint64_t start_ns; /* 0 if it was there before perf. */
    char name[THREAD_NAME_BYTES];
    struct replayed_process *forked_from; /* NULL unless that had generated code to pass on. */
    struct replayed_process *earlier;     /* The one that had its pid before. */
    struct address_space space;
    struct unwinder *unwinder;
    struct u64map addresses; /* Those in its stacks: see stacks.c. */
    struct u64map reported_mappings;
    struct jit_dump *dumps; /* Those that it wrote. */
    uint64_t mapping_version;
    bool has_generated_code, ran_generated_code;
};

struct numbered_frame {
    uint64_t address;
    uint32_t parent, number; /* In the table of stacks. */
};

struct replayed_thread {
    struct replayed_process *process;
    uint32_t id; /* NO_ID until it has a sample. */
    int tid;
    char name[THREAD_NAME_BYTES];
    struct thread_history history;
    VEC(struct numbered_frame) last_frames; /* Outermost first. */
};

struct sampled_address {
    uint64_t address;
    uint64_t first_ns; /* UINT64_MAX if it is in a binary. */
};

struct replayed_kernel {
    struct binary *core;
    struct address_space extras; /* Modules and BPF programs. */
    struct perf_mapping text;    /* Its offset is where the symbol `mark` was. */
    char mark[16];
    struct u64map addresses;     /* Those in stacks, each with its binary. */
    struct u64map module_starts; /* By a binary's id. */
    uint64_t program_bytes;
};

struct replay {
    const struct replay_options *options;
    struct perf_data data;
    struct session session;
    struct stack_table stacks;
    char *directory;          /* The file's, with a slash; or "". */
    struct stat status;       /* The file's. */
    uint64_t end_calendar_ns; /* The recording was over by then. */
    bool is_of_other_host, is_of_our_machine_kind, is_monotonic, marks_execs, unwinds;

    bool *is_chosen; /* For each event. */
    bool labels_events;
    uint64_t light_samples; /* Those with a far shorter period than is usual for their event. */

    VEC(struct replayed_process *) all_processes;
    struct u64map processes, threads; /* The latest with each pid and each tid. */
    struct u64map files;
    struct replayed_kernel kernel;
    VEC(struct jit_dump *) dumps;
    VEC(struct sampled_address) sampled; /* In user space. Sorted once all samples are in. */
    VEC(uint64_t) frames;                /* Of the sample at hand, innermost first. */
};

/* events.c: which events count. */
struct error *replay_choose_events(struct replay *replay);
/* The time that a sample stands for, or 0. */
uint64_t replay_period_ns(const struct replay *replay);
void replay_weigh_sample(struct replay *replay, const struct perf_data_event *event,
                         uint64_t period);
/* The address of a frame that bears the event's name. */
uint64_t replay_event_frame(struct replay *replay, struct replayed_process *process,
                            const struct perf_data_event *event);
void replay_report_recording(struct replay *replay, bool omits_idle_code);

/* tasks.c: processes and threads. */
struct replayed_thread *replay_thread(struct replay *replay, const struct perf_record *record);
void replay_take_name(struct replay *replay, const struct perf_record *record);
void replay_take_fork(struct replay *replay, const struct perf_record *record);
void replay_take_exit(struct replay *replay, const struct perf_record *record);
uint32_t replay_process_id(struct replay *replay, struct replayed_process *process);
uint32_t replay_thread_id(struct replay *replay, struct replayed_thread *thread);
void replay_report_mapping(struct replay *replay, struct replayed_process *process,
                           const struct mapping *mapping);
void replay_drop_caches(struct replay *replay);
void replay_free_tasks(struct replay *replay);

/* mappings.c: what was mapped, and where those very files are now. */
void replay_take_mapping(struct replay *replay, const struct perf_record *record);
/* The mapping at an address, with its file opened; or NULL. */
const struct mapping *replay_mapping_at(struct replay *replay, struct replayed_process *process,
                                        uint64_t address);
/* The path of `name` in perf's cache of binaries, which the caller frees. */
char *replay_cached_path(const char *build_id, const char *name);
void replay_finish_files(struct replay *replay);

/* kernel.c */
void replay_take_kernel_mapping(struct replay *replay, const struct perf_record *record);
void replay_report_kernel(struct replay *replay, struct replayed_process *process,
                          uint64_t address);
bool replay_is_of_running_kernel(const struct replay *replay);
void replay_finish_kernel(struct replay *replay);

/* stacks.c */
void replay_take_sample(struct replay *replay, const struct perf_data_event *event,
                        const struct perf_record *record);
