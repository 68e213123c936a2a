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

/* For a file that is mapped: a store to a page that the disk has no room for is fatal. */
int jbi_file_allocate(const struct jbi_file *file, uint64_t offset, uint64_t size);

/* Maps the first byte as executable, which a recorder notices. NULL and errno if it cannot. */
void *jbi_file_mark(const struct jbi_file *file);

void jbi_file_close(struct jbi_file *file);

/* Where a recorder wants its files. Read once, since the host may change its environment at any
 * time.
 * "" if there is none. */
const char *jbi_recorder_directory(void);

/* A file that is named after the process. If `begin` fails, the file is closed and removed. */
struct jbi_file_start {
    struct jbi_file *file;
    const char *suffix;
    int (*begin)(void *context);
    void *context;
};

int jbi_file_start_own(const struct jbi_file_start *start);
int jbi_file_start_recorders(const struct jbi_file_start *start, bool only_in_memory);
