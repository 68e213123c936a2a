/* Reading the lines of PyPy's log. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text[0] == prefix[0] && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* -1 if it is no hex digit. It does not branch, since digits and letters alternate at random. */
static inline int hex_value(char byte)
{
    unsigned code = (unsigned char)byte;
    int is_digit = (code - '0' < 10) | ((code | ('a' - 'A')) - 'a' < 6);
    return (int)((code & 0xf) + 9 * (code >> 6)) | (is_digit - 1);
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

/* The last `part` that lies within [start, end), or NULL. */
static inline const char *find_last(const char *start, const char *end, const char *part)
{
    size_t length = strlen(part);
    for (size_t left = (size_t)(end - start); left >= length; left--)
        if (start[left - length] == part[0] && memcmp(start + left - length, part, length) == 0)
            return start + left - length;
    return NULL;
}
