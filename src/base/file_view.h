/* A read-only mapping of a file that someone else may truncate or overwrite at any moment.
 *
 * Reading a page that the file no longer has gives zeros instead of SIGBUS, provided the reading
 * thread does not block that signal. A page of zeros follows the data, so every string ends. */
#pragma once

#include "base/memory.h"

struct file_view {
    const uint8_t *data;
    size_t size;
    uint64_t fingerprint;
    struct file_view_guard *guard;
};

/* False unless `fd` is a regular file with something in it. `fd` stays the caller's. */
bool file_view_open(int fd, struct file_view *view);

/* Replaces a view of `fd`, which may be zeroed, if the file has become larger. */
void file_view_grow(int fd, struct file_view *view);

/* Does nothing to a zeroed mapping. */
void file_view_close(struct file_view *view);

/* Whether the file has lost pages, or its first or last 4 KiB differ from when it was opened. */
bool file_view_has_changed(const struct file_view *view);

/* Stops whole pages of a view from counting as our memory, until they are read again. Does nothing
 * to memory that is no view's. */
void file_view_release_pages(const void *start, size_t size);
