/* Growable bytes. A failed allocation sticks and later appends do nothing, so check `failed` once,
 * at the end. A zeroed buffer is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct jbi_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

bool jbi_buffer_grow(struct jbi_buffer *buffer, size_t extra);

/* Appends `size` bytes for the caller to fill. Returns them, or NULL. */
static inline void *jbi_buffer_extend(struct jbi_buffer *buffer, size_t size)
{
    bool has_room = buffer->data && !buffer->failed && size <= buffer->capacity - buffer->size;
    if (!has_room && !jbi_buffer_grow(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void jbi_buffer_put(struct jbi_buffer *buffer, const void *data, size_t size)
{
    void *room = jbi_buffer_extend(buffer, size);
    if (room && size)
        memcpy(room, data, size);
}

static inline void jbi_buffer_put_byte(struct jbi_buffer *buffer, unsigned byte)
{
    jbi_buffer_put(buffer, &(uint8_t){(uint8_t)byte}, 1);
}

static inline void jbi_buffer_put_uleb(struct jbi_buffer *buffer, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        jbi_buffer_put_byte(buffer, (value & 0x7f) | 0x80);
    jbi_buffer_put_byte(buffer, (unsigned)value);
}

static inline void jbi_buffer_put_sleb(struct jbi_buffer *buffer, int64_t value)
{
    for (; value > 0x3f || value < -0x40; value >>= 7)
        jbi_buffer_put_byte(buffer, (value & 0x7f) | 0x80);
    jbi_buffer_put_byte(buffer, value & 0x7f);
}

/* Appends zeros up to a multiple of `alignment`. */
static inline void jbi_buffer_align(struct jbi_buffer *buffer, size_t alignment)
{
    size_t size = (alignment - buffer->size % alignment) % alignment;
    void *room = jbi_buffer_extend(buffer, size);
    if (room)
        memset(room, 0, size);
}

/* Empties it for the next use, and gives back the room that an unusually large one took. */
void jbi_buffer_reset(struct jbi_buffer *buffer);

void jbi_buffer_free(struct jbi_buffer *buffer);
