/* The jitdumps, the perf map and the journal of one process: finding them, following them, and
 * removing those that exist only because we asked. */
#pragma once

#include "record/process.h"

#include <sys/stat.h>

void announcements_init(struct recorded_process *process);

/* For an adopted process, before its mappings are known: reads the perf map that it has so far. */
void announcements_read_old_map(struct recorded_process *process);

/* For an adopted process, once its mappings are known: reads all else that it has announced so far.
 * libjitbeacon's registry is read by library_look. */
void announcements_catch_up(struct recorded_process *process);

/* Whether a mapping of this file is the marker by which a JIT points to its jitdump, journal or
 * calls file. */
bool announcements_is_marker(const char *path);

/* Returns a descriptor of the file that a marker points to, or -1 with errno set. */
int announcements_open_marked(const struct recorded_process *process,
                              const struct mapped_file *marker, struct stat *file);

/* Follows the file if the mapping is its marker, and returns whether it is. */
bool announcements_take_marker(struct recorded_process *process,
                               const struct observed_mapping *mapping);

void announcements_poll(struct recorded_process *process, uint64_t time_ns);

void announcements_note_exec(struct recorded_process *process, uint64_t time_ns);

/* The process has ended, or made an exec. Its forked children may write on. */
void announcements_last_look(struct recorded_process *process, bool is_exec);

void announcements_finish(struct recorded_process *process);
