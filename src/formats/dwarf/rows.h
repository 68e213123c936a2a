/* Tables in a struct jbi_buffer, which unlike a VEC survives running out of memory. */
#pragma once

#include "lib/budget.h"
#include "lib/buffer.h"

#include <stdlib.h>

#define ROWS(buffer, type) ((type *)(buffer).data)
#define ROW_COUNT(buffer, type) ((buffer).size / sizeof(type))
#define ROW_PUSH(buffer, type, ...) jbi_buffer_put(&(buffer), &(type){__VA_ARGS__}, sizeof(type))

static inline int rows_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* For rows whose first member is a uint64_t, here and below. */
static inline int rows_by_key(const void *left, const void *right)
{
    return rows_order(*(const uint64_t *)left, *(const uint64_t *)right);
}

static inline void rows_sort(struct jbi_buffer *rows, size_t row_size,
                             int (*compare)(const void *, const void *))
{
    for (size_t at = row_size; at < rows->size; at += row_size) {
        if (compare(rows->data + at - row_size, rows->data + at) > 0) {
            qsort(rows->data, rows->size / row_size, row_size, compare);
            return;
        }
    }
}

/* The index of the first row whose key is not below `key`. */
static inline size_t rows_search(const struct jbi_buffer *rows, size_t row_size, uint64_t key)
{
    size_t low = 0;
    for (size_t left = rows->size / row_size; left; left /= 2)
        low += *(const uint64_t *)(rows->data + (low + left / 2) * row_size) < key ? left - left / 2
                                                                                   : 0;
    return low;
}

/* The last row whose key is at most `key`, or NULL. */
static inline void *rows_last_up_to(const struct jbi_buffer *rows, size_t row_size, uint64_t key)
{
    size_t count = key == UINT64_MAX ? rows->size / row_size : rows_search(rows, row_size, key + 1);
    return count ? rows->data + (count - 1) * row_size : NULL;
}

/* Gives back the spare room of a table that is complete. */
static inline void rows_shrink(struct jbi_buffer *rows)
{
    uint8_t *data = rows->size ? realloc(rows->data, rows->size) : NULL;
    if (data) {
        rows->data = data;
        rows->capacity = rows->size;
    }
}
