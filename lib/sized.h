/* A public struct that starts with its size. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

enum { JBI_MAX_SIZED_BYTES = 4096 };

static inline bool jbi_is_struct_size(size_t size)
{
    return size && size % sizeof size == 0 && size <= JBI_MAX_SIZED_BYTES;
}

/* An older caller's missing fields stay zero. A newer one's extra fields must be. */
static inline int jbi_copy_sized(void *known, size_t known_size, const void *given)
{
    size_t size = *(const size_t *)given;
    if (!jbi_is_struct_size(size))
        return -EINVAL;
    for (size_t at = known_size; at < size; at++)
        if (((const char *)given)[at])
            return -E2BIG;
    memset(known, 0, known_size);
    memcpy(known, given, size < known_size ? size : known_size);
    return 0;
}
