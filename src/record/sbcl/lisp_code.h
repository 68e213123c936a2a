/* From an address in SBCL's generated code to the function that is there now. */
#pragma once

#include "record/sbcl/heap.h"

/* Tells an object from any other that comes to its place. */
struct lisp_mark {
    uint64_t object, serial;
};

struct lisp_code {
    uint64_t address, size;
    text_buffer name, file;
    bool is_stub;
    bool is_permanent; /* It came with the core, so the collector leaves it alone. */
    struct lisp_mark mark;
};

struct lisp_image {
    struct lisp_heap heap;
    uint64_t routines;      /* An address in the object that holds the assembler routines. */
    uint64_t foreign_calls; /* The table of jumps to C functions, or 0. */
};

/* Whether objects are laid out as we take them to be. Settles what differs between versions. */
bool lisp_image_check(struct lisp_image *image);

/* The caller frees `code`, which starts zeroed, whatever the result. */
bool lisp_code_find(const struct lisp_image *image, uint64_t address, struct lisp_code *code);
void lisp_code_free(struct lisp_code *code);

/* Much quicker than finding it again. */
bool lisp_code_has_mark(const struct lisp_image *image, uint64_t address, struct lisp_mark mark);
