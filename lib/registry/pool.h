/* The registry's memory. It comes straight from the kernel, so that a corrupt heap cannot spoil a
 * crash trace, and is never given back. Only the lock's holder may take or free any. */
#pragma once

#include "lib/description.h"
#include "lib/registry/layout.h"

/* `index` is below the pool's count. */
static inline void *jbi_pool_item(const struct jbi_pool *pool, uint32_t index, size_t item_size)
{
    struct jbi_pool_place place = jbi_pool_place(index);
    return JBI_LOAD(pool->chunks[place.chunk]) + place.item * item_size;
}

/* Makes the pool at least `count` items long. New ones are zero. */
bool jbi_pool_grow(struct jbi_pool *pool, uint32_t count, size_t item_size);

/* Copies a description into a block. Returns what an entry holds of it, or 0. */
uint64_t jbi_block_new(const struct jbi_buffer *description);
void jbi_block_free(uint64_t block);

/* The whole block, whose size cannot change under a reader. */
struct jbi_description jbi_block_bounds(uint64_t block);

/* For the lock's holder: just the description. */
struct jbi_description jbi_block_description(uint64_t block);
