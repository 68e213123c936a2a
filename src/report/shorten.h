/* Makes printable text fit in `width` columns, with `ellipsis` for what is gone. The caller frees
 * the result. */
#pragma once

#include <stddef.h>

char *shorten_name(const char *name, size_t width, const char *ellipsis);
char *shorten_path(const char *path, size_t width, const char *ellipsis);
