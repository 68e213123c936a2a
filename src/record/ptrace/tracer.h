/* What the parts of the ptrace sampler share. All of it belongs to the sampler's own thread, since
 * only the thread that has attached may make requests. */
#pragma once

#include "record/ptrace/calls.h"
#include "record/ptrace/maps.h"
#include "record/sampler.h"

#include <sys/ptrace.h>
#include <sys/queue.h>

struct traced_process {
    int pid;
    bool has_started; /* The command has not, before its exec. */
    struct watched_maps maps;
    LIST_HEAD(, tracee) threads;
    size_t resting_count;
    uint64_t known_running_ns;  /* What its threads had used when we last looked at each. */
    int64_t unknown_running_ns; /* By how much its own clock was ahead of that. */
};

struct kept_stack {
    struct thread_snapshot snapshot;
    VEC(uint8_t) bytes;
};

struct tracee {
    struct tracer *tracer;
    struct traced_process *process;
    LIST_ENTRY(tracee) in_process;
    TAILQ_ENTRY(tracee) in_queue;
    struct task task;
    char name[THREAD_NAME_BYTES];
    struct call_watch watch;
    bool is_resting;     /* Which of the tracer's queues it is in. */
    bool is_interrupted; /* A stop is on its way. */
    bool is_wanted;      /* Its next stop is to be a sample. */
    bool is_ending;

    struct task_usage seen;
    uint64_t first_running_ns, running_at_stop_ns, turns_at_stop;
    uint64_t looked_ns, ran_ns;
    uint64_t asleep_since_ns; /* 0 unless it slept at the last look. */
    bool has_slept;           /* Since its last sample. */
    unsigned streak;          /* Samples in a row that found it busy outside the kernel. */
    bool is_unseen;           /* It was interrupted on the strength of that, without a look. */
    unsigned misses;          /* How often it was caught waking up, since then. */

    /* How much of each time samples have accounted for. They may wrap below zero. */
    uint64_t charged_running_ns, charged_queued_ns, charged_wall_ns;
    struct kept_stack stack; /* Of its last sample. */
    bool is_stack_of_sleep;  /* It is where the thread sleeps now. */
    uint64_t thread_pointer;
    size_t copy_allowance;
};

TAILQ_HEAD(tracee_queue, tracee);

struct tracer {
    struct sampler_options options;
    struct u64map tracees, processes;
    /* Active threads get a look at every tick, and resting ones take turns. */
    struct tracee_queue active, resting;
    size_t resting_count, turns_owed;
    uint64_t ticks_since_audit;
    uint64_t unplaced_periods; /* Of brief threads that were never caught running. */
    bool is_leaving;

    /* For whoever stands in for the command's parent. */
    bool is_command_stopped, is_command_released;
    bool has_status;
    int status;
    struct u64map told;
    VEC(char *) messages;
};

/* tracees.c: threads and processes coming and going. */

/* Returns 0 or an errno value. */
int tracer_seize(struct tracer *tracer);
void tracer_free(struct tracer *tracer);

/* Handles what waitid has reported with WNOWAIT, and lets the thread go on. */
void tracer_handle(struct tracer *tracer, const siginfo_t *report);

void tracee_interrupt(struct tracee *tracee);

/* Says a thing once. */
PRINTF_LIKE(2) void tracer_tell(struct tracer *tracer, const char *format, ...);

/* looks.c: which threads to look at, and which to stop. */

void tracer_look_round(struct tracer *tracer);

void tracee_make_active(struct tracee *tracee);
void tracee_leave_queue(struct tracee *tracee);

/* Updates `seen`. */
bool tracee_read_usage(struct tracee *tracee);

/* Reports a new name. False if the thread has gone. */
bool tracee_read_state(struct tracee *tracee, struct task_state *state);

/* Of a thread that has just been woken and has stopped: the latest that its sleep can have begun.
 */
uint64_t tracee_asleep_since(struct tracee *tracee);

/* samples.c: copying stacks, and weighing them. */

void samples_begin(struct tracee *tracee, bool is_new);

/* While the thread is stopped. Returns whether to call samples_report once it runs again. */
bool samples_take(struct tracee *tracee, const struct user_regs_struct *user);
void samples_report(struct tracee *tracee);

/* For a stop that is no sample. */
void samples_skip(struct tracee *tracee);

/* With `counts_waiting`: the thread sleeps, or has left its sleep since the last look. */
void samples_note_sleep(struct tracee *tracee, uint64_t time_ns);
void samples_end_sleep(struct tracee *tracee, uint64_t time_ns);

/* Accounts for the rest of its time. */
void samples_finish(struct tracee *tracee);

/* programs.c: programs that cannot run under a tracer. */

/* After an exec. If true, it has been set up to run as usual once it is detached. */
bool program_must_go_free(struct tracee *tracee, struct user_regs_struct user);
