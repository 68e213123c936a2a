/* Many small allocations that are freed together and never move. A zeroed arena is empty. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *last;
    size_t used;
};

/* Aligned to 8 bytes. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *data, size_t size);

/* Copies `length` bytes and ends them with a NUL. */
NEVER_NULL char *arena_string(struct arena *arena, const char *text, size_t length);

/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);
