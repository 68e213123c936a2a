#include "lib/registry/pool.h"

#include <sys/mman.h>

enum {
    CLASS_COUNT = JBI_SMALL_CLASSES + 4 * 18 + 1,
    FIRST_SLAB_BYTES = 64 << 10,
    LARGEST_SLAB_BYTES = 4 << 20,
    RETURNED_BYTES = 64 << 10, /* The pages of a free block this large go back to the kernel. */
};

static uint64_t free_blocks[CLASS_COUNT];

static struct {
    uint8_t *next;
    size_t left, size;
} slab;

void *jbi_map_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool jbi_pool_grow(struct jbi_pool *pool, uint32_t count, size_t item_size)
{
    if (count <= pool->count)
        return true;
    uint32_t last = jbi_pool_place(count - 1).chunk;
    for (uint32_t chunk = jbi_pool_place(pool->count).chunk; chunk <= last; chunk++) {
        if (chunk == JBI_POOL_CHUNKS)
            return false;
        if (!pool->chunks[chunk])
            JBI_STORE(pool->chunks[chunk],
                      jbi_map_memory((JBI_FIRST_CHUNK_ITEMS * item_size) << chunk));
        if (!pool->chunks[chunk])
            return false;
    }
    JBI_STORE(pool->count, count);
    return true;
}

static unsigned class_of(size_t size)
{
    if (size <= JBI_SMALL_BYTES)
        return (unsigned)(size + JBI_STEP_BYTES - 1) / JBI_STEP_BYTES;
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(size - 1);
    return JBI_SMALL_CLASSES + (top_bit - 8) * 4 + (unsigned)((size - 1) >> (top_bit - 2)) - 3;
}

static void *carve(size_t size)
{
    if (size >= FIRST_SLAB_BYTES)
        return jbi_map_memory(size);
    if (size > slab.left) {
        size_t slab_size = !slab.size                       ? FIRST_SLAB_BYTES
                           : slab.size < LARGEST_SLAB_BYTES ? 2 * slab.size
                                                            : slab.size;
        uint8_t *memory = jbi_map_memory(slab_size);
        if (!memory)
            return NULL;
        slab.next = memory;
        slab.left = slab.size = slab_size;
    }
    slab.left -= size;
    slab.next += size;
    return slab.next - size;
}

/* Word by word, since a slow reader may still be looking at the block's last use. */
static void store_words(uint64_t block, const void *from, size_t size)
{
    uint32_t *words = jbi_block_words(block);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint32_t word;
        memcpy(&word, (const uint8_t *)from + i * sizeof word, sizeof word);
        JBI_STORE(words[i], word);
    }
}

uint64_t jbi_block_new(const struct jbi_buffer *description)
{
    unsigned size_class = class_of(description->size);
    uint64_t block = free_blocks[size_class];
    if (block) {
        memcpy(&free_blocks[size_class], jbi_block_words(block), sizeof block);
    } else {
        void *memory = carve(jbi_class_size(size_class));
        if (!memory)
            return 0;
        block = (uint64_t)size_class << JBI_CLASS_SHIFT | (uintptr_t)memory;
    }
    store_words(block, description->data, description->size);
    return block;
}

void jbi_block_free(uint64_t block)
{
    unsigned size_class = (unsigned)(block >> JBI_CLASS_SHIFT);
    if (jbi_class_size(size_class) >= RETURNED_BYTES)
        madvise(jbi_block_words(block), jbi_class_size(size_class), MADV_DONTNEED);
    store_words(block, &free_blocks[size_class], sizeof block);
    free_blocks[size_class] = block;
}
