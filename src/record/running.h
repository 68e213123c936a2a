/* A process that we did not start: whether we may look at it, and what it has done so far. */
#pragma once

#include "record/tracker.h"

struct running_process {
    int pid, pid_fd;
    int live_tid; /* The first thread may have ended, and /proc then says nothing under its id. */
    char name[THREAD_NAME_BYTES];
    uint64_t start_ns, start_realtime_ns;
    char *adapter_note; /* What came of loading an adapter into it, or NULL. */
};

/* The caller closes `process` after an error too. */
struct error *running_process_open(int pid, struct running_process *process);
void running_process_close(struct running_process *process);

/* Its command line, which the caller frees. */
char *running_process_command(const struct running_process *process);

bool running_process_has_ended(const struct running_process *process);

/* Tells the tracker of its threads, its mappings and the code that it has announced. */
struct recorded_process *running_process_observe(const struct running_process *process,
                                                 struct tracker *tracker);
