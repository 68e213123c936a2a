#include "base/memory.h"

#include "base/interruption.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

void *must_allocate(void *pointer)
{
    if (pointer)
        return pointer;
    tidy_up_now();
    struct rlimit space = {RLIM_INFINITY, 0}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    rlim_t limit = MIN(space.rlim_cur, data.rlim_cur);
    if (limit == RLIM_INFINITY)
        fputs("jitbeacon: out of memory\n  free some", stderr);
    else
        fprintf(stderr, "jitbeacon: out of memory at the limit of %ju MiB\n  raise 'ulimit -%c'",
                (uintmax_t)(limit >> 20), limit == space.rlim_cur ? 'v' : 'd');
    fputs(", or work with a shorter recording or a lower -F\n", stderr);
    _exit(1);
}

void *xmalloc(size_t size)
{
    return must_allocate(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return must_allocate(calloc(count ? count : 1, size));
}

/* Left alone, each page would fault twice: when it is probed, and when it is first written. Both
 * pieces of advice only save time, so a kernel may refuse them. */
void *xcalloc_table(size_t count, size_t size)
{
    enum { LEAST_POPULATED_BYTES = 128 << 10, LEAST_HUGE_BYTES = 4 << 20 };
    char *table = xcalloc(count, size);
    size_t bytes = count * size, into_page = (uintptr_t)table % (size_t)getpagesize();
    if (bytes >= LEAST_HUGE_BYTES)
        madvise(table - into_page, into_page + bytes, MADV_HUGEPAGE);
    if (bytes >= LEAST_POPULATED_BYTES)
        madvise(table - into_page, into_page + bytes, MADV_POPULATE_WRITE);
    return table;
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return must_allocate(reallocarray(old, count ? count : 1, size));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return xmemdup(text, strlen(text) + 1);
}

char *xvformat(const char *format, va_list arguments)
{
    char *text;
    return must_allocate(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    char *text;
    FORMAT_ARGUMENTS(text, format);
    return text;
}
