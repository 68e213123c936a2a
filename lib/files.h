/* The files that sinks write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A host may close descriptors that are not its own, and get their numbers for other files. */
struct jbi_file {
    int fd; /* -1 if it is closed. */
    uint64_t device, inode;
};

/* $JITBEACON_DIR, or the current directory. */
const char *jbi_output_directory(void);

/* Creates DIRECTORY/NAME for reading and writing, with mode 0600, never through a link. `flags` is
 * added to those of open. Returns -EEXIST if there is anything of that name. */
int jbi_file_create(struct jbi_file *file, const char *directory, const char *name, int flags);

void jbi_file_remove(const char *directory, const char *name);

/* Takes over `fd`, or passes on the failure of the call that gave it. */
int jbi_file_adopt(struct jbi_file *file, int fd);

/* Whether the descriptor is still this file. */
bool jbi_file_is_ours(const struct jbi_file *file);

/* Whether the file may grow to this size. Past RLIMIT_FSIZE the kernel would kill the host. */
bool jbi_file_may_grow_to(uint64_t size);

void jbi_file_close(struct jbi_file *file);
