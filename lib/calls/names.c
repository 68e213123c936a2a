#include "lib/calls/names.h"

#include "lib/registry/pool.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { MAX_TEXT_BYTES = 64 << 10, TEXT_SLAB_BYTES = 256 << 10, FIRST_SLOTS = 1024 };

static struct jbi_pool names;
static uint32_t count;
static uint32_t *slots, slot_count; /* Ids, by hash. */
static char *text_room;
static size_t text_room_size;

struct jbi_name *jbi_name_at(uint64_t id)
{
    return id - 1 < JBI_LOAD(count)
               ? jbi_pool_item(&names, (uint32_t)(id - 1), sizeof(struct jbi_name))
               : NULL;
}

uint64_t jbi_hash_bytes(uint64_t hash, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t jbi_hash_text(uint64_t hash, const char *text)
{
    return jbi_hash_bytes(hash, text, strlen(text));
}

static uint32_t *slot_of(const struct jbi_name *wanted)
{
    for (uint32_t at = wanted->hash;; at++) {
        uint32_t *slot = &slots[at & (slot_count - 1)];
        const struct jbi_name *name = jbi_name_at(*slot);
        if (!name || (name->hash == wanted->hash && name->line == wanted->line &&
                      name->is_type == wanted->is_type && strcmp(name->name, wanted->name) == 0 &&
                      strcmp(name->file, wanted->file) == 0))
            return slot;
    }
}

static bool grow_slots(void)
{
    uint32_t new_count = MAX(2 * slot_count, FIRST_SLOTS);
    uint32_t *new_slots = new_count > slot_count ? jbi_map_memory(new_count * sizeof *slots) : NULL;
    if (!new_slots)
        return false;
    if (slots)
        munmap(slots, slot_count * sizeof *slots);
    slots = new_slots;
    slot_count = new_count;
    for (uint32_t id = 1; id <= count; id++)
        *slot_of(jbi_name_at(id)) = id;
    return true;
}

static const char *copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    if (size > text_room_size) {
        char *slab = jbi_map_memory(TEXT_SLAB_BYTES);
        if (!slab)
            return NULL;
        text_room = slab;
        text_room_size = TEXT_SLAB_BYTES;
    }
    text_room += size;
    text_room_size -= size;
    return memcpy(text_room - size, text, size);
}

int64_t jbi_name_intern(const char *name, const char *file, uint32_t line, bool is_type)
{
    file = file ? file : "";
    if (!name || !*name)
        return -EINVAL;
    if (strlen(name) > MAX_TEXT_BYTES || strlen(file) > MAX_TEXT_BYTES)
        return -E2BIG;
    uint64_t hash = jbi_hash_text(jbi_hash_text(line + UINT64_C(0xcbf29ce484222325), file), name);
    struct jbi_name wanted = {name, file, line, (uint32_t)(hash ^ hash >> 32), 0, is_type};
    if (count >= slot_count / 2 && !grow_slots())
        return -ENOMEM;
    uint32_t *slot = slot_of(&wanted);
    if (*slot)
        return *slot;
    const struct jbi_name *previous = jbi_name_at(count);
    wanted.file = previous && strcmp(previous->file, file) == 0 ? previous->file : copy_text(file);
    wanted.name = copy_text(name);
    if (!wanted.name || !wanted.file || !jbi_pool_grow(&names, count + 1, sizeof wanted))
        return -ENOMEM;
    *(struct jbi_name *)jbi_pool_item(&names, count, sizeof wanted) = wanted;
    JBI_STORE(count, count + 1);
    return *slot = count;
}
