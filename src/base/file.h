/* Whole files, in and out. */
#pragma once

#include "base/error.h"
#include "base/file_view.h"

struct file_contents {
    const uint8_t *data;
    size_t size;
    struct file_view view; /* Zeroed if the data was read instead. */
};

/* Maps a regular file, and reads anything else (a pipe, a file in /proc) to its end. */
struct error *file_contents_open(const char *path, struct file_contents *contents);
void file_contents_close(struct file_contents *contents);

/* A small file's bytes and a NUL, which the caller frees; NULL with errno set if it cannot be read.
 * `size` may be NULL. */
char *file_read_text(const char *path, size_t *size);

/* The integer that a file such as a sysctl holds, or `fallback`. */
long file_read_number(const char *path, long fallback);

/* Returns 0 or an errno value. */
int file_write_all(int fd, const void *data, size_t size);
