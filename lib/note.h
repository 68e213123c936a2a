#pragma once

#include "lib/cursor.h"
#include "lib/registry/layout.h"

/* Searches a PT_NOTE segment, which is at `address`, for the next copy of the library. Returns the
 * address of its registry, or 0. */
static inline uint64_t jbi_note_next_registry(struct cursor *notes, uint64_t address,
                                              uint64_t segment_alignment)
{
    uint64_t mask = segment_alignment == 8 ? 7 : 3;
    while (cursor_left(notes)) {
        uint32_t name_size = cursor_u32(notes), size = cursor_u32(notes), type = cursor_u32(notes);
        const uint8_t *name = cursor_take(notes, name_size);
        cursor_take(notes, -notes->pos & mask);
        uint64_t here = address + notes->pos;
        struct cursor content = cursor_slice(notes, size);
        int32_t distance = (int32_t)cursor_u32(&content);
        bool is_ours = name && !content.failed && type == JBI_NOTE_TYPE &&
                       name_size == sizeof JBI_NOTE_NAME &&
                       memcmp(name, JBI_NOTE_NAME, name_size) == 0;
        cursor_take(notes, -notes->pos & mask);
        if (is_ours)
            return here + (uint64_t)distance;
    }
    return 0;
}
