#include "lib/buffer.h"

#include <stdlib.h>

enum { SMALLEST_BYTES = 256, LARGEST_KEPT_BYTES = 256 << 10 };

bool jbi_buffer_grow(struct jbi_buffer *buffer, size_t extra)
{
    buffer->failed = buffer->failed || extra > SIZE_MAX / 4 - buffer->size;
    if (buffer->failed)
        return false;
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : SMALLEST_BYTES;
    if (capacity < buffer->size + extra)
        capacity = buffer->size + extra;
    uint8_t *data = realloc(buffer->data, capacity);
    buffer->failed = !data;
    if (data)
        *buffer = (struct jbi_buffer){data, buffer->size, capacity, false};
    return data != NULL;
}

void jbi_buffer_reset(struct jbi_buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT_BYTES)
        jbi_buffer_free(buffer);
    buffer->size = 0;
    buffer->failed = false;
}

void jbi_buffer_free(struct jbi_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct jbi_buffer){0};
}
