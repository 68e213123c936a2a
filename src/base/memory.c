#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void *must_allocate(void *pointer)
{
    if (pointer)
        return pointer;
    fputs("jitbeacon: out of memory\n", stderr);
    _exit(1);
}

/* With small pages, a large table costs a fault for each 4 KiB, and a miss in the TLB at most uses.
 */
static void *in_large_pages(void *memory, size_t size)
{
    enum { LEAST_BYTES = 8 << 20 };
    if (size >= LEAST_BYTES) {
        /* Advice for only a part would split the mapping, and realloc could no longer move it. */
        size_t skipped = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - skipped, malloc_usable_size(memory) + skipped, MADV_HUGEPAGE);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return in_large_pages(must_allocate(malloc(size ? size : 1)), size);
}

void *xcalloc(size_t count, size_t size)
{
    return in_large_pages(must_allocate(calloc(count ? count : 1, size)), count * size);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return in_large_pages(must_allocate(reallocarray(old, count ? count : 1, size)), count * size);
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
