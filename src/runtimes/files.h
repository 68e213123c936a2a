/* The directories that runtimes write to, and what they leave there. */
#pragma once

#include "base/memory.h"

/* Several runtimes write to /tmp, whatever TMPDIR says. */
#define SHARED_TMP "/tmp"

/* Whether we can create files in `directory`; and map them as executable too. */
bool directory_is_writable(const char *directory);
bool directory_takes_jitdumps(const char *directory);

/* Calls `visit`, unless NULL, with each path that the glob `pattern` matches below `directory`,
 * which is taken literally. Returns how many there are. */
size_t for_each_match(const char *directory, const char *pattern, void (*visit)(const char *path));

/* Up to `size` bytes and a NUL, which the caller frees. NULL for an empty file, and for a pipe or
 * a device, whose bytes are someone else's. */
char *read_file_start(const char *path, size_t size);

/* Removes `path` only if it is a regular file of this user's. */
void remove_own_file(const char *path);

/* Gives back the disk that a file takes before `end`, in large steps, and keeps its size. The first
 * page stays, since the writer may have it mapped. `freed` is 0, or what the last call returned. */
uint64_t free_file_up_to(int fd, uint64_t freed, uint64_t end);

/* Follows no link. */
void remove_tree(const char *path);

/* Gives each regular file below `from` the same place below `to`, where it replaces nothing. */
void hand_over_files(const char *from, const char *to);
