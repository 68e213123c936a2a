/* How PyPy prints a place in the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the name of all code that is not a Python function. */
#define OWN_CODE_PREFIX "pypy:"

/* The strings are not terminated. */
struct location {
    const char *name, *file; /* PyPy's own loops, as for a regular expression, have no file. */
    size_t name_length, file_length;
    uint32_t first_line, line; /* 0 if unknown. */
};

struct location pypy_location_parse(const char *start, const char *end);

/* The function's name as profiles show it, which the caller frees. NULL without memory. */
char *pypy_location_name(const struct location *location);
