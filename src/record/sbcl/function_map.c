/* The two forms of the FUN-MAP in a COMPILED-DEBUG-INFO. See SBCL's src/code/debug-info.lisp. */
#include "record/sbcl/function_map.h"

#include "lib/cursor.h"

#include <zstd.h>

enum { MAX_FUNCTIONS = 1 << 16, MAX_PACKED_BYTES = 16 << 20 };

/* Up to SBCL 2.3: a chain of structures, each with its offsets packed into an integer. */
static bool read_chain(const struct lisp_heap *heap, lisp_object link, lisp_functions *functions)
{
    enum { NAME_WORD = 1, OFFSETS_WORD = 7, NEXT_WORD = 8 };
    uint64_t words[NEXT_WORD + 1];
    for (; lisp_is(link, LOWTAG_INSTANCE); link = words[NEXT_WORD]) {
        if (functions->count == MAX_FUNCTIONS ||
            !lisp_open(heap, link, LOWTAG_INSTANCE, words, COUNT_OF(words)))
            return false;
        lisp_object offsets = words[OFFSETS_WORD], unused;
        lisp_cons(heap, offsets, &unused, &offsets);
        uint64_t bignum[2] = {WIDETAG_BIGNUM, offsets / 2};
        if ((!lisp_is_fixnum(offsets) && !lisp_open(heap, offsets, LOWTAG_OTHER, bignum, 2)) ||
            (uint8_t)bignum[0] != WIDETAG_BIGNUM)
            return false;
        struct cursor digits = cursor_over(&bignum[1], LISP_WORD);
        struct lisp_function function = {.start = cursor_uleb(&digits), .name = words[NAME_WORD]};
        function.elsewhere = cursor_uleb(&digits);
        if (digits.failed)
            return false;
        VEC_PUSH(*functions, function);
    }
    return lisp_is(link, LOWTAG_LIST);
}

static void skip_numbers(struct cursor *packed, uint64_t count)
{
    for (; count && !packed->failed; count--)
        cursor_uleb(packed);
}

static void skip_bytes(struct cursor *packed)
{
    cursor_take(packed, cursor_uleb(packed));
}

static void skip_arguments(struct cursor *packed)
{
    enum { KEYWORD = 5, PACKAGED_KEY = 6, UNINTERNED_KEY = 7 };
    for (uint64_t count = cursor_uleb(packed); count && !packed->failed; count--) {
        uint64_t kind = cursor_uleb(packed);
        /* A string is its length and a number for each character. */
        if (kind >= KEYWORD && kind <= UNINTERNED_KEY)
            skip_numbers(packed, cursor_uleb(packed));
        if (kind == PACKAGED_KEY)
            skip_numbers(packed, cursor_uleb(packed));
    }
}

/* `names` is a vector, or the only name. */
static bool read_records(const struct lisp_heap *heap, struct cursor packed, lisp_object name,
                         lisp_object names, lisp_functions *functions)
{
    enum { RETURNS_MASK = 3 << 5, RETURNS_ARE_LISTED = 1 << 5 };
    enum {
        HAS_VARIABLES = 1 << 0,
        HAS_BLOCKS = 1 << 1,
        HAS_ARGUMENTS = 1 << 2,
        HAS_FORM_NUMBER = 1 << 3,
        HAS_CLOSURE = 1 << 4,
        HAS_BINDINGS = 1 << 5,
        HAS_PREVIOUS_NAME = 1 << 6,
    };
    struct lisp_vector vector = lisp_vector(heap, names);
    struct lisp_function function = {.name = name};
    while (cursor_left(&packed) && !packed.failed && functions->count < MAX_FUNCTIONS) {
        uint8_t options = cursor_u8(&packed), flags = cursor_u8(&packed);
        if (!(flags & HAS_PREVIOUS_NAME)) {
            uint64_t index = cursor_uleb(&packed);
            bool is_only_name = vector.widetag != WIDETAG_SIMPLE_VECTOR && !index;
            function.name = is_only_name ? names : lisp_element(heap, vector, index);
        }
        if (flags & HAS_VARIABLES)
            skip_bytes(&packed);
        if (flags & HAS_BLOCKS)
            skip_bytes(&packed);
        if (flags & HAS_FORM_NUMBER)
            cursor_uleb(&packed);
        if (flags & HAS_ARGUMENTS)
            skip_arguments(&packed);
        if ((options & RETURNS_MASK) == RETURNS_ARE_LISTED)
            skip_numbers(&packed, cursor_uleb(&packed));
        skip_numbers(&packed, (uint64_t)__builtin_popcount(flags & (HAS_CLOSURE | HAS_BINDINGS)));
        function.start += cursor_uleb(&packed);
        cursor_uleb(&packed); /* The end of its prologue. */
        function.elsewhere += cursor_uleb(&packed);
        VEC_PUSH(*functions, function);
    }
    return !packed.failed && !cursor_left(&packed);
}

static bool is_zstd(struct cursor bytes)
{
    return cursor_u32(&bytes) == ZSTD_MAGICNUMBER;
}

/* Since SBCL 2.4: bytes, which may be a Zstandard frame, which may have its full size before it. */
static bool read_packed(const struct lisp_heap *heap, struct lisp_vector map, lisp_object name,
                        lisp_object names, lisp_functions *functions)
{
    AUTO(free) uint8_t *bytes = map.length <= MAX_PACKED_BYTES ? xmalloc(map.length + 1) : NULL;
    if (!bytes || !lisp_read(heap, map.data, bytes, map.length))
        return false;
    struct cursor packed = cursor_over(bytes, map.length), frame = packed;
    if (!is_zstd(frame))
        cursor_uleb(&frame);
    if (!is_zstd(frame))
        return read_records(heap, packed, name, names, functions);

    size_t frame_size = cursor_left(&frame);
    const uint8_t *frame_bytes = cursor_take(&frame, frame_size);
    size_t size = ZSTD_getFrameContentSize(frame_bytes, frame_size);
    AUTO(free) uint8_t *plain = size <= MAX_PACKED_BYTES ? xmalloc(size + 1) : NULL;
    return plain && ZSTD_decompress(plain, size, frame_bytes, frame_size) == size &&
           read_records(heap, cursor_over(plain, size), name, names, functions);
}

static bool read_either_form(const struct lisp_heap *heap, lisp_object debug_info,
                             lisp_functions *functions)
{
    enum { NAME_SLOT = 0, CHAIN_SLOT = 2, LAST_PACKED_SLOT = 4 };
    /* The bytes follow the package, which is the last instance before them. */
    for (size_t slot = LAST_PACKED_SLOT; slot > CHAIN_SLOT; slot--) {
        struct lisp_vector map = lisp_vector(heap, lisp_slot(heap, debug_info, slot));
        lisp_object package = map.widetag ? lisp_slot(heap, debug_info, slot - 1) : 0;
        if (map.widetag > WIDETAG_SIMPLE_VECTOR && map.widetag < WIDETAG_BASE_STRING &&
            lisp_vector(heap, lisp_slot(heap, package, 0)).widetag &&
            read_packed(heap, map, lisp_slot(heap, debug_info, NAME_SLOT),
                        lisp_slot(heap, debug_info, slot + 1), functions))
            return true;
        functions->count = 0;
    }
    return read_chain(heap, lisp_slot(heap, debug_info, CHAIN_SLOT), functions);
}

bool function_map_read(const struct lisp_heap *heap, lisp_object debug_info, uint64_t size,
                       lisp_functions *functions)
{
    if (!read_either_form(heap, debug_info, functions))
        return false;
    if (!functions->count)
        return true;
    const struct lisp_function *all = functions->items, *last = &all[functions->count - 1];
    for (const struct lisp_function *function = all; function < last; function++)
        if (function[0].start > function[1].start || function[0].elsewhere > function[1].elsewhere)
            return false;
    return last->start <= all->elsewhere && last->elsewhere <= size;
}
