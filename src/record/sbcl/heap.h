/* Lisp objects in the memory of a 64-bit SBCL. The process runs on while they are read, so nothing
 * is trusted, and whatever is not of the expected type reads as 0 or false. */
#pragma once

#include "base/text.h"
#include "unwind/target_memory.h"

typedef uint64_t lisp_object;

enum { LISP_WORD = 8, LISP_ALIGNMENT = 16 };

/* The low four bits of a pointer. */
enum lowtag { LOWTAG_INSTANCE = 3, LOWTAG_LIST = 7, LOWTAG_FUNCTION = 11, LOWTAG_OTHER = 15 };

/* The first byte of an object. */
enum widetag {
    WIDETAG_BIGNUM = 0x11,
    WIDETAG_SYMBOL = 0x2d,
    WIDETAG_CODE = 0x35,
    WIDETAG_INSTANCE = 0x39,
    WIDETAG_FUNCALLABLE_INSTANCE = 0x3d,
    WIDETAG_SIMPLE_FUNCTION = 0x41,
    WIDETAG_CHARACTER = 0x49,
    WIDETAG_FDEFN = 0x5d,
    WIDETAG_SIMPLE_VECTOR = 0x89, /* Vectors of raw elements follow, up to the strings. */
    WIDETAG_BASE_STRING = 0xe1,
    WIDETAG_STRING = 0xe5,
};

struct lisp_heap {
    struct target_memory *memory;
    uint64_t packages;       /* The address of the variable that points to them, by id. */
    bool has_ids_in_headers; /* A symbol's package id; or else it is above its name's address. */
};

static inline bool lisp_is(lisp_object object, enum lowtag lowtag)
{
    return object % LISP_ALIGNMENT == lowtag;
}

static inline uint64_t lisp_address(lisp_object object)
{
    return object - object % LISP_ALIGNMENT;
}

static inline bool lisp_is_fixnum(lisp_object object)
{
    return object % 2 == 0;
}

static inline bool lisp_read(const struct lisp_heap *heap, uint64_t address, void *to, size_t size)
{
    return heap->memory->read(heap->memory, address, to, size) == size;
}

uint64_t lisp_word(const struct lisp_heap *heap, uint64_t address);

/* The first `count` words of an object, at least two, wherever the collector has taken it. Returns
 * its address, or 0. */
uint64_t lisp_open(const struct lisp_heap *heap, lisp_object object, enum lowtag lowtag,
                   uint64_t *words, size_t count);

/* False for NIL. */
bool lisp_cons(const struct lisp_heap *heap, lisp_object object, lisp_object *car,
               lisp_object *cdr);

lisp_object lisp_slot(const struct lisp_heap *heap, lisp_object instance, size_t index);

struct lisp_vector {
    uint8_t widetag; /* 0 if it is no vector. */
    uint64_t length, data;
};

struct lisp_vector lisp_vector(const struct lisp_heap *heap, lisp_object object);
lisp_object lisp_element(const struct lisp_heap *heap, struct lisp_vector vector, uint64_t index);

/* Appends a string's characters, in UTF-8. */
bool lisp_append_string(const struct lisp_heap *heap, lisp_object string, text_buffer *text);

/* Appends a function's name, much as a backtrace in the package CL-USER shows it. */
bool lisp_append_name(const struct lisp_heap *heap, lisp_object name, text_buffer *text);
