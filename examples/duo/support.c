#include "duo.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("duo: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1);
}

void *checked(void *allocation)
{
    if (!allocation)
        fail("out of memory");
    return allocation;
}

uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* An array is full whenever its count is a power of two. */
void *make_room(void *array, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? checked(reallocarray(array, count ? 2 * count : 1, item_size)) : array;
}
