/* The registry's memory. It comes straight from the kernel, so that a corrupt heap cannot spoil a
 * crash trace, and is never given back. Only the lock's holder may take or free any. */
#pragma once

#include "lib/description.h"
#include "lib/registry/layout.h"

/* Zeros, or NULL. */
void *jbi_map_memory(size_t size);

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

/* Small blocks go up in steps of 8 bytes, and larger ones in four steps to each doubling. */
enum {
    JBI_STEP_BYTES = 8,
    JBI_SMALL_BYTES = 256,
    JBI_SMALL_CLASSES = JBI_SMALL_BYTES / JBI_STEP_BYTES,
};

static inline uint32_t jbi_class_size(unsigned size_class)
{
    if (size_class <= JBI_SMALL_CLASSES)
        return size_class * JBI_STEP_BYTES;
    unsigned step = size_class - JBI_SMALL_CLASSES;
    return (JBI_SMALL_BYTES / 4 * (4 + step % 4)) << (step / 4);
}

static inline uint32_t *jbi_block_words(uint64_t block)
{
    return (uint32_t *)(uintptr_t)jbi_entry_description_address(block);
}

/* The whole block, whose size cannot change under a reader. */
static inline struct jbi_description jbi_block_bounds(uint64_t block)
{
    return (struct jbi_description){jbi_block_words(block),
                                    jbi_class_size((unsigned)(block >> JBI_CLASS_SHIFT))};
}

/* For the lock's holder: just the description. */
static inline struct jbi_description jbi_block_description(uint64_t block)
{
    const uint32_t *words = jbi_block_words(block);
    return (struct jbi_description){words, words[JBI_AT_SIZE / 4]};
}
