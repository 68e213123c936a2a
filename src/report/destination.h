/* Where a result goes. A regular file appears whole or not at all: it is written under another name
 * and then renamed. A device or a pipe is written directly. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct destination;

/* A `path` of NULL or "-" is standard output. Refuses to write to `input_path`, which may be NULL.
 * `mode` is for a new file; one that is replaced keeps its own. One file may be open at a time. */
struct error *destination_open(const char *path, const char *input_path, mode_t mode,
                               struct destination **result);

/* Writes need no checks: destination_commit reports the first that failed. */
FILE *destination_stream(const struct destination *destination);

/* A reader that closed its pipe early is no failure. */
struct error *destination_commit(struct destination *destination);

/* Discards a file that was not committed. */
void destination_close(struct destination *destination);
DEFINE_AUTO(struct destination *, destination_close)
