#include "base/sort.h"

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS };

static uint64_t key_at(const char *keys, size_t index, size_t item_size)
{
    uint64_t key;
    memcpy(&key, keys + index * item_size, sizeof key);
    return key;
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t item_size,
                          size_t key_offset, unsigned shift)
{
    size_t starts[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(key_at(from + key_offset, i, item_size) >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++) {
        size_t place = starts[(key_at(from + key_offset, i, item_size) >> shift) % DIGIT_VALUES]++;
        /* An item that holds a uint64_t is a whole number of them, and this beats a call. */
        for (size_t at = 0; at < item_size; at += sizeof(uint64_t))
            memcpy(to + place * item_size + at, from + i * item_size + at, sizeof(uint64_t));
    }
}

void sort_by_key(void *items, size_t count, size_t item_size, const uint64_t *first_key)
{
    const char *keys = (const char *)first_key;
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        is_sorted = is_sorted && key_at(keys, i - 1, item_size) <= key_at(keys, i, item_size);
        varying_bits |= *first_key ^ key_at(keys, i, item_size);
    }
    if (is_sorted)
        return;

    AUTO(free) char *spare = xreallocarray(NULL, count, item_size);
    char *from = items, *to = spare;
    while (varying_bits) {
        unsigned shift = (unsigned)__builtin_ctzll(varying_bits);
        sort_by_digit(from, to, count, item_size, (size_t)(keys - (char *)items), shift);
        varying_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * item_size);
}
