/* Reading this process's own memory at addresses that may be wrong, or unmapped at any moment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { JBI_BLOCK_BYTES = 2048, JBI_BLOCK_COUNT = 61 };
enum { JBI_PAGE_BYTES = 4096 }; /* The smallest that a kernel may use. */

enum jbi_read_method { JBI_READ_BY_KERNEL, JBI_READ_BY_PIPE, JBI_READ_AFTER_PROBE };

struct jbi_memory {
    uint64_t epoch; /* Counts traces. What was read for an earlier one is out of date. */
    enum jbi_read_method method;
    int thread, pipe[2];
    struct jbi_memory_block {
        uint64_t address, epoch;
        bool is_readable;
    } blocks[JBI_BLOCK_COUNT];
    uint8_t bytes[JBI_BLOCK_COUNT][JBI_BLOCK_BYTES];
};

void jbi_memory_open(struct jbi_memory *memory);
void jbi_memory_close(struct jbi_memory *memory);

/* Returns how many bytes it could copy. */
size_t jbi_memory_read_some(struct jbi_memory *memory, uint64_t address, void *to, size_t size);

static inline bool jbi_memory_read(struct jbi_memory *memory, uint64_t address, void *to,
                                   size_t size)
{
    return jbi_memory_read_some(memory, address, to, size) == size;
}

static inline bool jbi_memory_is_readable(struct jbi_memory *memory, uint64_t address)
{
    uint8_t byte;
    return jbi_memory_read(memory, address, &byte, 1);
}

/* Copies as much of a string as fits, with a NUL, and returns its length. `capacity` is not 0. */
size_t jbi_memory_read_string(struct jbi_memory *memory, uint64_t address, char *to,
                              size_t capacity);

static inline uint64_t jbi_mix(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}
