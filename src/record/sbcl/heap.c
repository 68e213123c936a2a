#include "record/sbcl/heap.h"

#include <inttypes.h>

enum {
    FORWARDED = 1, /* In place of a header: the next word is the object's new pointer. */
    MAX_STRING_LENGTH = 1024,
    LONG_NAME_BYTES = 300, /* A top-level form is named by its own text. */
    MAX_NAME_DEPTH = 8,
};

uint64_t lisp_word(const struct lisp_heap *heap, uint64_t address)
{
    uint64_t word = 0;
    return lisp_read(heap, address, &word, sizeof word) ? word : 0;
}

uint64_t lisp_open(const struct lisp_heap *heap, lisp_object object, enum lowtag lowtag,
                   uint64_t *words, size_t count)
{
    for (int moves = 0; moves < 2 && lisp_is(object, lowtag); moves++, object = words[1]) {
        if (!lisp_read(heap, lisp_address(object), words, count * LISP_WORD))
            break;
        if (words[0] != FORWARDED)
            return lisp_address(object);
    }
    return 0;
}

/* NIL is its own car and cdr. Its address differs from version to version. */
static bool is_nil(const struct lisp_heap *heap, lisp_object object)
{
    uint64_t words[2];
    return lisp_open(heap, object, LOWTAG_LIST, words, 2) && words[0] == object &&
           words[1] == object;
}

bool lisp_cons(const struct lisp_heap *heap, lisp_object object, lisp_object *car, lisp_object *cdr)
{
    uint64_t words[2];
    if (!lisp_open(heap, object, LOWTAG_LIST, words, 2) || words[1] == object)
        return false;
    *car = words[0];
    *cdr = words[1];
    return true;
}

lisp_object lisp_slot(const struct lisp_heap *heap, lisp_object instance, size_t index)
{
    enum { LENGTH_SHIFT = 10, LENGTH_MASK = 0x3fff };
    uint64_t words[2], address = lisp_open(heap, instance, LOWTAG_INSTANCE, words, 2);
    if (!address || (uint8_t)words[0] != WIDETAG_INSTANCE ||
        index >= (words[0] >> LENGTH_SHIFT & LENGTH_MASK))
        return 0;
    return index ? lisp_word(heap, address + (1 + index) * LISP_WORD) : words[1];
}

struct lisp_vector lisp_vector(const struct lisp_heap *heap, lisp_object object)
{
    uint64_t words[2], address = lisp_open(heap, object, LOWTAG_OTHER, words, 2);
    if (!address || (uint8_t)words[0] < WIDETAG_SIMPLE_VECTOR ||
        (uint8_t)words[0] > WIDETAG_STRING || !lisp_is_fixnum(words[1]))
        return (struct lisp_vector){0};
    return (struct lisp_vector){(uint8_t)words[0], words[1] / 2, address + sizeof words};
}

lisp_object lisp_element(const struct lisp_heap *heap, struct lisp_vector vector, uint64_t index)
{
    return vector.widetag == WIDETAG_SIMPLE_VECTOR && index < vector.length
               ? lisp_word(heap, vector.data + index * LISP_WORD)
               : 0;
}

bool lisp_append_string(const struct lisp_heap *heap, lisp_object string, text_buffer *text)
{
    struct lisp_vector vector = lisp_vector(heap, string);
    size_t width = vector.widetag == WIDETAG_STRING ? 4 : vector.widetag == WIDETAG_BASE_STRING;
    size_t length = MIN(vector.length, MAX_STRING_LENGTH);
    uint8_t bytes[MAX_STRING_LENGTH * 4];
    if (!width || !lisp_read(heap, vector.data, bytes, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, bytes + i * width, width);
        text_append_character(text, character);
    }
    return true;
}

static bool append_package(const struct lisp_heap *heap, uint16_t id, text_buffer *text)
{
    AUTO(vec) text_buffer name = {0};
    if (!id) {
        text_append(text, span_of("#:"));
        return true;
    }
    lisp_object package =
        lisp_element(heap, lisp_vector(heap, lisp_word(heap, heap->packages)), id);
    if (!lisp_append_string(heap, lisp_slot(heap, package, 0), &name))
        return false;
    if (strcmp(text_end(&name), "KEYWORD") == 0) {
        text_append(text, span_of(":"));
    } else if (strcmp(name.items, "COMMON-LISP") != 0 &&
               strcmp(name.items, "COMMON-LISP-USER") != 0) {
        text_append(text, span_of(name.items));
        text_append(text, span_of("::"));
    }
    return true;
}

static bool append_symbol(const struct lisp_heap *heap, lisp_object symbol, text_buffer *text)
{
    enum { NAME_WORD = 5, ADDRESS_BITS = 48 };
    uint64_t words[NAME_WORD + 1];
    if (!lisp_open(heap, symbol, LOWTAG_OTHER, words, COUNT_OF(words)) ||
        (uint8_t)words[0] != WIDETAG_SYMBOL)
        return false;
    uint64_t id = heap->has_ids_in_headers ? words[0] >> 8 : words[NAME_WORD] >> ADDRESS_BITS;
    return append_package(heap, (uint16_t)id, text) &&
           lisp_append_string(heap, words[NAME_WORD] % (UINT64_C(1) << ADDRESS_BITS), text);
}

/* Any object can be part of a method's name, in an EQL specializer. */
static bool append_atom(const struct lisp_heap *heap, lisp_object atom, text_buffer *text)
{
    uint64_t words[2];
    uint8_t widetag = lisp_open(heap, atom, LOWTAG_OTHER, words, 2) ? (uint8_t)words[0] : 0;
    if (widetag == WIDETAG_SYMBOL)
        return append_symbol(heap, atom, text);
    if (widetag == WIDETAG_BASE_STRING || widetag == WIDETAG_STRING) {
        text_append(text, span_of("\""));
        bool is_whole = lisp_append_string(heap, atom, text);
        text_append(text, span_of("\""));
        return is_whole;
    }
    if (lisp_is_fixnum(atom)) {
        AUTO(free) char *number = xformat("%" PRId64, (int64_t)atom / 2);
        text_append(text, span_of(number));
    } else if ((uint8_t)atom == WIDETAG_CHARACTER) {
        text_append(text, span_of("#\\"));
        text_append_character(text, (uint32_t)(atom >> 8));
    } else {
        text_append(text, span_of(is_nil(heap, atom) ? "()" : "#<object>"));
    }
    return true;
}

bool lisp_append_name(const struct lisp_heap *heap, lisp_object name, text_buffer *text)
{
    /* A function that has no name is described by a string. */
    if (lisp_append_string(heap, name, text))
        return true;
    if (!lisp_is(name, LOWTAG_LIST))
        return append_symbol(heap, name, text);

    lisp_object rests[MAX_NAME_DEPTH], part = name, first;
    size_t depth = 0;
    while (text->count < LONG_NAME_BYTES) {
        if (depth < MAX_NAME_DEPTH && lisp_cons(heap, part, &first, &rests[depth])) {
            text_append(text, span_of("("));
            part = first;
            depth++;
            continue;
        }
        if (!append_atom(heap, part, text))
            return false;
        for (; depth && !lisp_cons(heap, rests[depth - 1], &part, &rests[depth - 1]); depth--)
            text_append(text, span_of(")"));
        if (!depth)
            return true;
        text_append(text, span_of(" "));
    }
    text_append(text, span_of("..."));
    return true;
}
