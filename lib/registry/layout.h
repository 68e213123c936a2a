/* The registry as a reader sees it, be that a signal handler, another process or a core file.
 *
 * Readers never wait and the writer never waits for them. One store publishes each change, and
 * memory is recycled but never unmapped; so a reader copies what it needs, and then checks that the
 * entry's generation is still the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JBI_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define JBI_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* x86-64 keeps loads in order, and stores too; and ThreadSanitizer refuses a real fence. */
#if defined(__x86_64__)
#define JBI_FENCE(order) __atomic_signal_fence(order)
#else
#define JBI_FENCE(order) __atomic_thread_fence(order)
#endif

/* Each copy of the library has an ELF note with this name and type. Its four bytes are the signed
 * distance from themselves to that copy's struct jbi_registry. */
#define JBI_NOTE_NAME "JITBEACON"
#define JBI_NOTE_TYPE 1

#define JBI_REGISTRY_MAGIC UINT64_C(0x7274736967657262)
enum { JBI_REGISTRY_VERSION = 1 };

/* An array that grows without moving: chunk k holds JBI_FIRST_CHUNK_ITEMS << k items. */
enum { JBI_FIRST_CHUNK_ITEMS = 256, JBI_POOL_CHUNKS = 22 };

struct jbi_pool {
    uint8_t *chunks[JBI_POOL_CHUNKS];
    uint32_t count; /* Of the items that have ever been used. */
    uint32_t unused;
};

struct jbi_pool_place {
    uint32_t chunk, item;
};

static inline struct jbi_pool_place jbi_pool_place(uint32_t index)
{
    uint64_t biased = (uint64_t)index + JBI_FIRST_CHUNK_ITEMS;
    uint32_t top_bit = 63 ^ (uint32_t)__builtin_clzll(biased);
    return (struct jbi_pool_place){top_bit - __builtin_ctz(JBI_FIRST_CHUNK_ITEMS),
                                   (uint32_t)(biased & ~(UINT64_C(1) << top_bit))};
}

struct jbi_entry {
    uint64_t start;
    uint64_t time_ns;     /* When it was loaded, or last moved. */
    uint64_t description; /* Its address, with its block's size class in the top byte. */
    uint32_t size;
    uint32_t generation; /* Odd while the code is live. */
};

enum { JBI_CLASS_SHIFT = 56 };

static inline uint64_t jbi_entry_description_address(uint64_t description)
{
    return description & ((UINT64_C(1) << JBI_CLASS_SHIFT) - 1);
}

static inline int64_t jbi_code_id(uint32_t index, uint32_t generation)
{
    return (int64_t)((uint64_t)(generation / 2) << 32 | (index + 1));
}

struct jbi_registry {
    uint64_t magic; /* Set only in the copy of the library that serves the process. */
    uint32_t version;
    /* Written from outside, and read at the next event. Each new value other than 0 asks for a
     * fresh journal in a memfd, and 0 ends it. */
    uint32_t control;
    const struct jbi_api *api; /* For the other copies. */
    uint64_t change_count;
    struct jbi_pool entries;
    uint32_t calls_switch; /* See lib/calls/file_format.h. */
    int32_t calls_error;   /* The errno value for which the last request from outside failed. */
};
