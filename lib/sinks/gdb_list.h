/* Our part of the list of images that GDB and LLDB read from __jit_debug_descriptor. */
#pragma once

#include "lib/buffer.h"

struct jbi_gdb_image {
    /* The debuggers read these four. */
    struct jbi_gdb_image *next, *previous;
    const uint8_t *file;
    uint64_t file_size;

    uint64_t start; /* Of its first function. */
    bool is_stale;
};

/* Whether a debugger has its breakpoint on the registration function now. */
bool jbi_gdb_is_watched(void);

/* Comes before all that follows. Returns 0 or -ENOMEM. */
int jbi_gdb_list_open(void);

/* Following `next` from the first image leads to the end, which is never stale. */
struct jbi_gdb_image *jbi_gdb_list_first(void);
struct jbi_gdb_image *jbi_gdb_list_end(void);

/* Copies a file, and frees its buffer. NULL if that has failed, or there is no memory. */
struct jbi_gdb_image *jbi_gdb_image_new(struct jbi_buffer *file);

/* Each of these stops in the debugger. Removing frees the image, and returns the next. */
void jbi_gdb_list_insert(struct jbi_gdb_image *image, struct jbi_gdb_image *before);
struct jbi_gdb_image *jbi_gdb_list_remove(struct jbi_gdb_image *image);

/* Ends a series of changes. */
void jbi_gdb_list_settle(void);
