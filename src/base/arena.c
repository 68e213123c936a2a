#include "base/arena.h"

#include <string.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 1 << 20 };

struct arena_block {
    struct arena_block *previous;
    size_t size;
    char bytes[];
};

static char *take(struct arena *arena, size_t size, size_t alignment)
{
    size_t start = roundup(arena->used, alignment);
    if (!arena->last || start + size > arena->last->size) {
        size_t block_size = arena->last ? 2 * arena->last->size : FIRST_BLOCK_BYTES;
        block_size = MAX(size, MIN(block_size, LARGEST_BLOCK_BYTES));
        struct arena_block *block = xmalloc(sizeof *block + block_size);
        block->previous = arena->last;
        block->size = block_size;
        arena->last = block;
        start = 0;
    }
    arena->used = start + size;
    return arena->last->bytes + start;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    return take(arena, size, sizeof(uint64_t));
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->last) {
        struct arena_block *previous = arena->last->previous;
        free(arena->last);
        arena->last = previous;
    }
    arena->used = 0;
}
