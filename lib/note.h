#pragma once

#include "lib/cursor.h"
#include "lib/registry/layout.h"

/* Searches a PT_NOTE segment for the next note of a kind. Returns its content, or no data. */
static inline struct cursor jbi_note_next(struct cursor *notes, uint64_t segment_alignment,
                                          const char *wanted_name, uint32_t wanted_type)
{
    uint64_t mask = segment_alignment == 8 ? 7 : 3;
    while (cursor_left(notes)) {
        uint32_t name_size = cursor_u32(notes), size = cursor_u32(notes), type = cursor_u32(notes);
        const uint8_t *name = cursor_take(notes, name_size);
        cursor_take(notes, -notes->pos & mask);
        const uint8_t *content = cursor_take(notes, size);
        cursor_take(notes, -notes->pos & mask);
        if (name && content && type == wanted_type && name_size == strlen(wanted_name) + 1 &&
            memcmp(name, wanted_name, name_size) == 0)
            return cursor_over(content, size);
    }
    return (struct cursor){0};
}

/* Searches a PT_NOTE segment, which is at `address`, for the next copy of the library. Returns the
 * address of its registry, or 0. */
static inline uint64_t jbi_note_next_registry(struct cursor *notes, uint64_t address,
                                              uint64_t segment_alignment)
{
    struct cursor content = jbi_note_next(notes, segment_alignment, JBI_NOTE_NAME, JBI_NOTE_TYPE);
    if (content.len < sizeof(int32_t))
        return 0;
    return address + (uint64_t)(content.data - notes->data) +
           (uint64_t)(int32_t)cursor_u32(&content);
}
