/* The jitdumps and the perf map of one process: finding them, following them, and removing those
 * that exist only because we asked. */
#pragma once

#include "record/process.h"

void announcements_init(struct recorded_process *process);

/* Returns whether the mapping is the marker by which a JIT points to its jitdump. */
bool announcements_take_marker(struct recorded_process *process,
                               const struct observed_mapping *mapping);

void announcements_poll(struct recorded_process *process, uint64_t time_ns);

/* The process has ended, or made an exec. Its forked children may write on. */
void announcements_last_look(struct recorded_process *process, bool is_exec);

void announcements_finish(struct recorded_process *process);
