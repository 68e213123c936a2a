/* A code's name and details in one block with no pointers, as the registry keeps it and the journal
 * carries it. It holds 32-bit words and strings, which refer to each other by offset.
 *
 * Reading is safe on any bytes, even while another thread overwrites them: every word is checked
 * against the size, and loaded atomically. */
#pragma once

#include "lib/buffer.h"

#include <jitbeacon/jitbeacon.h>

enum { JBI_MAX_DESCRIPTION_BYTES = 64 << 20 };

struct jbi_description {
    const uint32_t *words;
    uint32_t size; /* In bytes, a multiple of 4. */
};

/* The block starts with its size, the offset of its details or 0, and the name. */
enum { JBI_AT_SIZE = 0, JBI_AT_DETAILS = 4, JBI_AT_NAME = 8 };

struct jbi_rows {
    uint32_t offset, count;
};

/* Members called `name`, `file`, `tier` and `text` are offsets of strings; 0 is "". */
struct jbi_details {
    uint32_t tier, file, line;
    struct jbi_rows lines, inlines, notes;
    /* Counts bytes. Its pointers are absolute, and those to code are offsets from its start. */
    struct jbi_rows eh_frame;
};

/* As their public namesakes, with every file filled in. Lines and notes are sorted by offset. */
struct jbi_line {
    uint32_t offset, line, file, inlined;
};

struct jbi_inline {
    uint32_t name, file, line, caller, call_line;
};

struct jbi_note {
    uint32_t offset, text;
};

/* Checks what a JIT gave us, and puts the block in the empty `buffer`. `opts` may be NULL. */
int jbi_description_build(struct jbi_buffer *buffer, const char *name, uint64_t start,
                          uint32_t size, const struct jb_code_opts *opts);

/* 0 if it is out of bounds. */
static inline uint32_t jbi_description_word(struct jbi_description description, uint64_t offset)
{
    return offset < description.size
               ? __atomic_load_n(&description.words[offset / 4], __ATOMIC_ACQUIRE)
               : 0;
}

/* Tables that do not fit in the block come back empty. */
struct jbi_details jbi_description_details(struct jbi_description description);

struct jbi_line jbi_description_line(struct jbi_description description, struct jbi_rows lines,
                                     uint32_t index);

/* `number` counts from 1, as in `inlined`. A caller's number is always the lower. */
struct jbi_inline jbi_description_inline(struct jbi_description description,
                                         struct jbi_rows inlines, uint32_t number);

struct jbi_note jbi_description_note(struct jbi_description description, struct jbi_rows notes,
                                     uint32_t index);

/* The entry that covers an offset in the code. With none, it has the function's own file. */
struct jbi_line jbi_description_line_at(struct jbi_description description,
                                        const struct jbi_details *details, uint32_t offset);

/* Copies as much of a string as fits, with a NUL, and returns its length there. `capacity` is not
 * 0. */
size_t jbi_description_copy_string(struct jbi_description description, uint32_t offset, char *to,
                                   size_t capacity);

/* Only for a block that is not changing. */
const char *jbi_description_string(struct jbi_description description, uint32_t offset);

static inline const char *jbi_description_name(struct jbi_description description)
{
    return jbi_description_string(description, JBI_AT_NAME);
}
