/* Whole files, in and out. */
#pragma once

#include "base/error.h"
#include "base/file_view.h"

#include <dirent.h>

DEFINE_AUTO(DIR *, closedir)

struct file_contents {
    const uint8_t *data;
    size_t size;
    struct file_view view; /* Zeroed if the data was read instead. */
};

/* Maps a regular file, and reads anything else (a pipe, a file in /proc) to its end. */
struct error *file_contents_open(const char *path, struct file_contents *contents);
void file_contents_close(struct file_contents *contents);

/* So much of a file's start is enough to tell its kind. */
enum { FILE_JUDGED_BYTES = 4 << 20 };
typedef bool start_judge(const uint8_t *data, size_t size);

/* The same, but reading stops after the start if `is_wanted` refuses that. */
struct error *file_contents_open_if(const char *path, start_judge *is_wanted,
                                    struct file_contents *contents);

/* A small file's bytes and a NUL, which the caller frees; NULL with errno set if it cannot be read.
 * `size` may be NULL. */
char *file_read_text(const char *path, size_t *size);

/* The integer that a file such as a sysctl holds, or `fallback`. */
long file_read_number(const char *path, long fallback);

/* Returns 0 or an errno value. */
int file_write_all(int fd, const void *data, size_t size);

/* To the hard limit. */
void raise_descriptor_limit(void);

/* A file or directory as a process with another root directory would find it: neither an absolute
 * link nor ".." leads out. `path` reaches it for as long as it is held, and is "" if it was not
 * found, with errno set. Finding it opens no device or pipe. */
struct held_file {
    int fd;
    char path[sizeof "/proc/self/fd/" + 11];
};

/* `root` is "" for our own. */
struct held_file file_hold(const char *root, const char *path);

static inline void auto_held(struct held_file *file)
{
    auto_close(&file->fd);
}
