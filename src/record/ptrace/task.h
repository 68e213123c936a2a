/* Quick looks at a traced thread, through files in /proc that stay open. */
#pragma once

#include "record/observation.h"

enum task_file { TASK_SCHEDSTAT, TASK_STAT, TASK_STATM, TASK_FILE_COUNT };

/* Zeroed but for the ids, it has nothing open. */
struct task {
    int pid, tid;
    int fds_plus_one[TASK_FILE_COUNT];
};

void task_close(struct task *task);

/* The times lag by up to a scheduler tick while the thread is on a processor. */
struct task_usage {
    uint64_t running_ns, queued_ns;
    uint64_t turns; /* How often it has been given a processor. */
};

struct task_state {
    bool is_runnable;
    char name[THREAD_NAME_BYTES];
    uint64_t main_stack; /* Where the process's first stack starts. An exec changes it. */
};

/* These are false if the thread has gone. */
bool task_read_usage(struct task *task, struct task_usage *usage);
bool task_read_state(struct task *task, struct task_state *state);

/* A number that changes with nearly every change to the mappings. */
uint64_t task_read_footprint(struct task *task);

/* The stack pointer and program counter of a thread that sleeps, without waking it. */
bool task_read_sleeping_registers(const struct task *task, struct jbi_registers *registers);

/* The number after `label` in a file of /proc/TID, or 0. */
uint64_t task_read_field(int tid, const char *file, const char *label, int base);

size_t task_read_memory(const struct task *task, uint64_t address, void *to, size_t size);
