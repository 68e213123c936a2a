/* A target whose only memory is some bytes at one address. */
#pragma once

#include "lib/cursor.h"
#include "unwind/target_memory.h"

struct flat_memory {
    struct target_memory memory;
    struct cursor bytes;
    uint64_t address;
};

static inline size_t flat_memory_read(struct target_memory *memory, uint64_t address, void *to,
                                      size_t size)
{
    const struct flat_memory *flat = (struct flat_memory *)memory;
    struct cursor bytes = flat->bytes;
    cursor_seek(&bytes, address - flat->address);
    size = MIN(size, cursor_left(&bytes));
    if (size)
        cursor_copy(&bytes, to, size);
    return size;
}

static inline struct flat_memory flat_memory_at(uint64_t address, const uint8_t *data, size_t size)
{
    return (struct flat_memory){{.read = flat_memory_read}, cursor_over(data, size), address};
}
