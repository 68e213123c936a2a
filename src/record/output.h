/* The profile's file. It has no name until the recording has really begun, and only then does an
 * earlier one become FILE.old. So a recorder that fails or is killed before that changes nothing.
 */
#pragma once

#include "base/error.h"

struct output {
    int fd;
    char *path;
    char *temporary; /* Its name for now, on a file system that has no nameless files. */
    bool is_provisional;
    int commit_errno;
};

/* The user's next step after such a failure to write a profile. */
const char *output_advice(int os_errno);

struct error *output_open(const char *path, struct output *output);

/* Call it once the file holds something that can be opened. output_close tells of a failure. */
void output_commit(struct output *output);

/* If it was never committed, nothing is left of it. Returns 0 or an errno value. */
int output_close(struct output *output);
