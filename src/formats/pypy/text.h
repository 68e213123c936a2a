/* Reading the lines of PyPy's log. */
#pragma once

#include "lib/hex.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *after(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

/* The decimal number at `*text`, which moves past it. Much of the log is numbers, and strtoul takes
 * several times as long. */
static inline uint64_t take_decimal(const char **text)
{
    uint64_t value = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        value = value * 10 + (uint64_t)(**text - '0');
    return value;
}

static inline uint64_t take_hex(const char **text)
{
    uint64_t value = 0;
    for (; jbi_hex_value(**text) >= 0; ++*text)
        value = value << 4 | (unsigned)jbi_hex_value(**text);
    return value;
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
