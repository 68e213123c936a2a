/* The call trees of the recorded processes: finding their files, and seeing each to its end. */
#pragma once

#include "record/process.h"

/* Until this, no file is opened. `mode` is the JBI_SWITCH_ bits that the user asked for, or 0. */
void calls_begin(struct session *session, uint32_t mode, uint64_t time_ns);

/* Whether a mapping of this file is the marker by which the library points to its calls file. */
bool calls_is_marker(const char *path);

void calls_take_marker(struct recorded_process *process, const struct mapped_file *marker);

/* Once a round. The process is known to have lived until `time_ns`. */
void calls_poll(struct recorded_process *process, uint64_t time_ns);

void calls_last_look(struct recorded_process *process, enum calls_ending ending, uint64_t time_ns);

/* After every process's last look. Says why there are no calls, if the user wanted some. */
void calls_finish(struct session *session);
