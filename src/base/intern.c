#include "base/intern.h"

#include <string.h>
#include <xxhash.h>

/* Values whose hashes collide take the following keys. */

const char *string_pool_add(struct string_pool *pool, const char *text, size_t length)
{
    length = length ? strnlen(text, length) : 0;
    for (uint64_t key = XXH3_64bits(text, length);; key++) {
        uint64_t *slot = u64map_slot(&pool->by_hash, key);
        if (!*slot)
            *slot = (uintptr_t)arena_string(&pool->storage, text, length);
        const char *known = (const char *)(uintptr_t)*slot;
        if (!length ? !*known : strncmp(known, text, length) == 0 && !known[length])
            return known;
    }
}

bool string_pool_admit(struct string_pool *pool, const char *text, size_t limit)
{
    size_t count = pool->by_hash.count;
    if (count < limit)
        string_pool_add(pool, text, strlen(text));
    return pool->by_hash.count > count;
}

void string_pool_free(struct string_pool *pool)
{
    u64map_free(&pool->by_hash);
    arena_free(&pool->storage);
}

uint32_t intern_item(void *items, size_t *count, struct u64map *index, const void *item,
                     size_t item_size)
{
    char *bytes = items;
    for (uint64_t key = XXH3_64bits(item, item_size);; key++) {
        uint64_t *slot = u64map_slot(index, key);
        if (!*slot) {
            memcpy(bytes + *count * item_size, item, item_size);
            *slot = ++*count;
        }
        if (memcmp(bytes + (*slot - 1) * item_size, item, item_size) == 0)
            return (uint32_t)(*slot - 1);
    }
}
