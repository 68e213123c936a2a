#include "lib/registry/pool.h"

#include <sys/mman.h>

/* Small blocks go up in steps of 8 bytes, and larger ones in four steps to each doubling. */
enum {
    STEP_BYTES = 8,
    SMALL_BYTES = 256,
    SMALL_CLASSES = SMALL_BYTES / STEP_BYTES,
    CLASS_COUNT = SMALL_CLASSES + 4 * 18 + 1,
    FIRST_SLAB_BYTES = 64 << 10,
    LARGEST_SLAB_BYTES = 4 << 20,
    RETURNED_BYTES = 64 << 10, /* The pages of a free block this large go back to the kernel. */
};

static uint64_t free_blocks[CLASS_COUNT];

static struct {
    uint8_t *next;
    size_t left, size;
} slab;

static void *map_memory(size_t size)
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
                      map_memory((JBI_FIRST_CHUNK_ITEMS * item_size) << chunk));
        if (!pool->chunks[chunk])
            return false;
    }
    JBI_STORE(pool->count, count);
    return true;
}

static unsigned class_of(size_t size)
{
    if (size <= SMALL_BYTES)
        return (unsigned)(size + STEP_BYTES - 1) / STEP_BYTES;
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(size - 1);
    return SMALL_CLASSES + (top_bit - 8) * 4 + (unsigned)((size - 1) >> (top_bit - 2)) - 3;
}

static uint32_t size_of_class(unsigned size_class)
{
    if (size_class <= SMALL_CLASSES)
        return size_class * STEP_BYTES;
    unsigned step = size_class - SMALL_CLASSES;
    return (SMALL_BYTES / 4 * (4 + step % 4)) << (step / 4);
}

static void *carve(size_t size)
{
    if (size >= FIRST_SLAB_BYTES)
        return map_memory(size);
    if (size > slab.left) {
        size_t slab_size = !slab.size                       ? FIRST_SLAB_BYTES
                           : slab.size < LARGEST_SLAB_BYTES ? 2 * slab.size
                                                            : slab.size;
        uint8_t *memory = map_memory(slab_size);
        if (!memory)
            return NULL;
        slab.next = memory;
        slab.left = slab.size = slab_size;
    }
    slab.left -= size;
    slab.next += size;
    return slab.next - size;
}

static uint32_t *words_of(uint64_t block)
{
    return (uint32_t *)(uintptr_t)jbi_entry_description_address(block);
}

/* Word by word, since a slow reader may still be looking at the block's last use. */
static void store_words(uint32_t *words, const void *from, size_t size)
{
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
        memcpy(&free_blocks[size_class], words_of(block), sizeof block);
    } else {
        void *memory = carve(size_of_class(size_class));
        if (!memory)
            return 0;
        block = (uint64_t)size_class << JBI_CLASS_SHIFT | (uintptr_t)memory;
    }
    store_words(words_of(block), description->data, description->size);
    return block;
}

void jbi_block_free(uint64_t block)
{
    unsigned size_class = (unsigned)(block >> JBI_CLASS_SHIFT);
    if (size_of_class(size_class) >= RETURNED_BYTES)
        madvise(words_of(block), size_of_class(size_class), MADV_DONTNEED);
    store_words(words_of(block), &free_blocks[size_class], sizeof block);
    free_blocks[size_class] = block;
}

struct jbi_description jbi_block_bounds(uint64_t block)
{
    return (struct jbi_description){words_of(block),
                                    size_of_class((unsigned)(block >> JBI_CLASS_SHIFT))};
}

struct jbi_description jbi_block_description(uint64_t block)
{
    return (struct jbi_description){words_of(block), words_of(block)[JBI_AT_SIZE / 4]};
}
