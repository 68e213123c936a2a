/* Whose file it is that already has the name we need. Process ids repeat and survive an exec, and
 * another JIT in this process may be writing the same format. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Whether this process has the file open other than as `own_fd`. Without /proc, it may. */
bool jbi_is_open_elsewhere(const struct stat *file, int own_fd);

/* Whether the file was last written before this process was forked. */
bool jbi_predates_process(const struct stat *file);
