/* Redirects the calls that one loaded binary makes through its global offset table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct import {
    const char *name;
    void (*replacement)(void);
    bool is_optional;
};

/* The binary is the one that `address` lies in. False, with nothing changed, if it lacks an import
 * that is not optional, or its table cannot be written. */
bool imports_replace(const void *address, const struct import *imports, size_t count);
