/* One calls file of a recorded process, passed on to the profile while it is being written. */
#pragma once

#include "formats/calls/reader.h"
#include "lib/calls/file_format.h"

struct recorded_process;
struct traced_file;

/* Takes over `fd`. What the file counted before the recording began is left out. `path_to_remove`
 * may be NULL, and is copied. */
struct traced_file *traced_file_open(struct recorded_process *process, int fd,
                                     const struct jbi_calls_header *header,
                                     const char *path_to_remove);

/* Once a round. The process is known to have lived until `time_ns`. */
void traced_file_poll(struct traced_file *file, uint64_t time_ns);

/* Reads what is new now, whether or not that is due. */
void traced_file_update(struct traced_file *file, uint64_t time_ns);

void traced_file_close(struct traced_file *file, enum calls_ending ending, uint64_t time_ns);
