/* Reading the lines of PyPy's log. */
#pragma once

#include <string.h>

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The last `part` that lies within [start, end), or NULL. */
static inline const char *find_last(const char *start, const char *end, const char *part)
{
    size_t length = strlen(part);
    for (size_t left = (size_t)(end - start); left >= length; left--)
        if (start[left - length] == part[0] && memcmp(start + left - length, part, length) == 0)
            return start + left - length;
    return NULL;
}
