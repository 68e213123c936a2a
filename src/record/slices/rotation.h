/* The names of rotated files, and which of them stay. "app.jbp" gives
 * "app-20260131T235959.123Z.jbp". */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/stat.h>

struct rotated_file {
    char *path;
    dev_t device; /* The name may come to stand for another file. */
    ino_t inode;
};

struct rotation {
    char *stem;
    uint64_t last_ms;
    VEC(struct rotated_file) files; /* Oldest first. */
};

/* Takes in the files that earlier runs of this user have left under the same name. */
struct error *rotation_open(const char *output, struct rotation *rotation);
void rotation_close(struct rotation *rotation);

/* The caller frees it. */
char *rotation_next_path(struct rotation *rotation, uint64_t realtime_ns);

/* That file now exists. */
void rotation_add(struct rotation *rotation, const char *path, const struct stat *status);

/* Deletes all but the newest `count`. One that has been replaced is only forgotten. */
void rotation_keep(struct rotation *rotation, size_t count);

/* For a shell, to match them all. The caller frees it. */
char *rotation_pattern(const char *output);

bool rotation_has_files(const char *output);
