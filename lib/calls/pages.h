/* A traced call may come from inside malloc, so what it needs comes from the kernel. */
#pragma once

#include "lib/registry/pool.h"

#include <errno.h>
#include <sys/mman.h>

/* Like realloc, and it leaves errno alone. */
static inline void *jbi_pages_resize(void *pages, size_t old_size, size_t size)
{
    int os_errno = errno;
    void *resized = pages ? mremap(pages, old_size, size, MREMAP_MAYMOVE) : jbi_map_memory(size);
    errno = os_errno;
    return resized == MAP_FAILED ? NULL : resized;
}
