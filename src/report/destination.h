/* Where a result goes. A regular file appears whole or not at all: it is written under another name
 * and then renamed. A device or a pipe is written directly. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct destination;

/* A `path` of NULL or "-" is standard output. Refuses to write to any of `inputs`, which is NULL or
 * ended by NULL. `mode` is for a new file. One that is replaced keeps its own, but for no more than
 * its owner if `mode` is private. One file may be open at a time. */
struct error *destination_open(const char *path, const char *const *inputs, mode_t mode,
                               struct destination **result);

/* Writes need no checks: destination_commit reports the first that failed. */
FILE *destination_stream(const struct destination *destination);

/* For asking what it is, or for writing to it instead of the stream. */
int destination_fd(const struct destination *destination);

/* Takes the result of such a write, which is 0 or an errno value. */
void destination_wrote(struct destination *destination, int os_errno);

/* A reader that closed its pipe early is no failure. */
struct error *destination_commit(struct destination *destination);

/* Discards a file that was not committed. */
void destination_close(struct destination *destination);
DEFINE_AUTO(struct destination *, destination_close)
