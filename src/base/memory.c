#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void *must_allocate(void *pointer)
{
    if (pointer)
        return pointer;
    fputs("jitbeacon: out of memory\n", stderr);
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
