#include "base/sort.h"

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };

static uint64_t key_at(const char *items, size_t index, struct sort_layout layout)
{
    const void *key = items + index * layout.item_size + layout.key_offset;
    return layout.key_size == sizeof(uint64_t) ? *(const uint64_t *)key : *(const uint32_t *)key;
}

static void sort_by_digit(const char *from, char *to, size_t count, struct sort_layout layout,
                          unsigned shift)
{
    uint32_t starts[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(key_at(from, i, layout) >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0, size = layout.item_size; i < count; i++) {
        size_t place = starts[(key_at(from, i, layout) >> shift) % DIGIT_VALUES]++;
        if (size == 8) /* The usual sizes, as constants, need no call. */
            memcpy(to + place * 8, from + i * 8, 8);
        else if (size == 16)
            memcpy(to + place * 16, from + i * 16, 16);
        else
            memcpy(to + place * size, from + i * size, size);
    }
}

void sort_by_key(void *items, size_t count, struct sort_layout layout)
{
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = key_at(items, i - 1, layout), key = key_at(items, i, layout);
        is_sorted = is_sorted && previous <= key;
        varying_bits |= previous ^ key;
    }
    if (is_sorted)
        return;

    AUTO(free) char *spare = xreallocarray(NULL, count, layout.item_size);
    char *from = items, *to = spare;
    while (varying_bits) {
        unsigned shift = (unsigned)__builtin_ctzll(varying_bits);
        sort_by_digit(from, to, count, layout, shift);
        varying_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * layout.item_size);
}
