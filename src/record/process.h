/* One address space of a recorded process, from its fork or exec to its next exec or its end. */
#pragma once

#include "record/announced/gdb_watch.h"
#include "record/announced/heirs.h"
#include "record/announced/library.h"
#include "record/code_watch.h"
#include "record/postgres.h"
#include "record/sbcl/watch.h"
#include "record/session.h"
#include "record/thread_rows.h"

struct announcements {
    struct event_sink sink; /* Takes the code events that the files give. */
    VEC(struct follower *) followers;
    struct follower *perf_map; /* One of them, or NULL. */
    struct heirs heirs;
    struct library_watch library;
    struct gdb_watch gdb;
    bool has_any, are_for_us;
    uint64_t looked_ns, next_look_ns; /* For a perf map. */
    uint64_t round;                   /* The last in which they were polled. */
};

struct recorded_process {
    struct shared shared;
    struct session *session;
    /* Held until we end, since a forked child goes on writing to its parent's files. */
    struct recorded_process *forked_from;
    uint32_t id;
    int pid;
    int live_tid; /* Under which /proc knows it. 0 for a core, whose pid may be another's by now. */
    bool has_lost_live_tid;
    bool is_adopted; /* It was there before us. */
    uint64_t start_ns, start_realtime_ns;
    uint64_t end_realtime_ns; /* When its core was written, or 0. */
    char name[THREAD_NAME_BYTES];
    size_t thread_count;
    struct thread_rows thread_rows;
    const struct runtime *runtime; /* NULL if it is none that we know. */
    /* The runtime that its unannounced code belongs to, if a caller of that code gave it away. */
    const struct runtime *owner_of_unnamed;
    bool has_new_unnamed_address;
    struct proc_identity identity;
    struct proc_root *root;
    struct mapping program; /* The binary that gave its runtime away, or else its first. */
    struct postgres_watch postgres;
    struct sbcl_watch *sbcl;

    struct address_space space;
    struct target_memory *memory; /* `live_memory`, or a core's. */
    struct process_memory live_memory;
    struct unwinder *unwinder;
    struct unwind_listener listener;
    struct announcements announcements;
    struct code_watch code_watch;
    struct process_calls calls;
    bool has_generated_code, was_sampled, was_sampled_in_generated_code;

    /* If it is adopted: its samples, and those at each address of generated code with no name. */
    uint64_t sample_count;
    struct u64map unnamed_samples;

    struct u64map reported_mappings;
    struct u64map
        sampled_granules; /* Of generated code: when each last got a sample with no name. */
};

/* The caller holds the result. `before` is the process that forked it or that made the exec, if we
 * know it. */
struct recorded_process *process_new(struct session *session, const struct observation *birth,
                                     struct recorded_process *before);

/* A process whose past we did not see: one that is running, or the one in a core file. */
struct adoption {
    int pid, live_tid;
    const char *name;
    uint64_t start_ns, start_realtime_ns;
    /* The rest is for a core. */
    struct target_memory *memory;
    struct proc_root *root;
    uid_t uid;
    uint64_t end_realtime_ns;
};

/* The caller holds the result, gives it its mappings, and then calls announcements_catch_up. */
struct recorded_process *process_adopt(struct session *session, const struct adoption *adoption);

/* Whether it knows itself and its threads by other ids than we do. */
bool process_has_pid_namespace(const struct recorded_process *process);

/* `tid` is a thread of it that is known to be alive. */
void process_reach_through(struct recorded_process *process, int tid);

void process_map(struct recorded_process *process, const struct observed_mapping *observed,
                 uint64_t time_ns);

/* Brings a live process's mappings up to date from /proc. */
void process_scan_mappings(struct recorded_process *process);

/* Puts every executable mapping in the profile, which otherwise has only the sampled ones. */
void process_report_mappings(struct recorded_process *process);

/* The address of a variable that its program exports, or 0. */
uint64_t process_find_export(const struct recorded_process *process, const char *name);

void process_count_sample(struct recorded_process *process, const struct unwound_stack *stack);

/* For samples that were running in the stack's innermost frame, which may be native code. */
void process_count_running(struct recorded_process *process, const struct unwound_stack *stack,
                           uint64_t count);

/* Whether a good part of an adopted process's samples are in generated code that has no name. */
bool process_lacks_names(const struct recorded_process *process);

/* Takes EVENT_CODE_LOAD, _MOVE and _UNLOAD, and passes them on to the profile. */
void process_change_code(struct recorded_process *process, const struct event *event);

/* Makes sure that the profile can name a kernel address in this process. */
void process_report_kernel(struct recorded_process *process, uint64_t address);

/* Empties the tables that only save work, or only sharpen a note, if they have grown large. */
void process_shed(struct recorded_process *process);

/* Adds the ids of the binaries that it uses to a set. */
void process_list_binaries(const struct recorded_process *process, struct u64map *ids);
