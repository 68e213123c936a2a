/* The one reader of binary data. Failure sticks and later reads give zero, so check `failed` once
 * per record, before using a value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t len, pos;
    bool failed;
    bool swapped; /* Integers are in the other byte order than this machine's. */
};

static inline struct cursor cursor_over(const void *data, size_t len)
{
    return (struct cursor){.data = data, .len = len};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return c->failed ? 0 : c->len - c->pos;
}

static inline const uint8_t *cursor_take(struct cursor *c, uint64_t n)
{
    /* n comes from the input, so pos + n could wrap; len - pos cannot. */
    c->failed = c->failed || n > c->len - c->pos;
    if (c->failed || !c->data)
        return NULL; /* pos stays put, so the error can name the offset. */
    c->pos += n;
    return c->data + c->pos - n;
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
    c->failed = c->failed || pos > c->len;
    if (!c->failed)
        c->pos = pos;
}

/* Takes n bytes as a cursor of their own, which has failed if they are not there. */
static inline struct cursor cursor_slice(struct cursor *c, uint64_t n)
{
    const uint8_t *data = cursor_take(c, n);
    return (struct cursor){
        .data = data, .len = data ? n : 0, .failed = c->failed, .swapped = c->swapped};
}

static inline void cursor_copy(struct cursor *c, void *to, size_t n)
{
    const uint8_t *from = cursor_take(c, n);
    if (from)
        memcpy(to, from, n);
    else
        memset(to, 0, n);
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    const uint8_t *at = cursor_take(c, 1);
    return at ? *at : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    uint16_t value;
    cursor_copy(c, &value, sizeof value);
    return c->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    uint32_t value;
    cursor_copy(c, &value, sizeof value);
    return c->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    uint64_t value;
    cursor_copy(c, &value, sizeof value);
    return c->swapped ? __builtin_bswap64(value) : value;
}

static inline uint64_t cursor_leb(struct cursor *c, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return c->failed ? 0 : value;
    }
    c->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
    return cursor_leb(c, false);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
    return (int64_t)cursor_leb(c, true);
}

/* Takes a NUL-ended string; "" if there is no NUL before the end. */
static inline const char *cursor_string(struct cursor *c)
{
    size_t left = cursor_left(c);
    const uint8_t *end = left ? memchr(c->data + c->pos, 0, left) : NULL;
    if (!end) {
        c->failed = true;
        return "";
    }
    return (const char *)cursor_take(c, (size_t)(end - c->data) - c->pos + 1);
}
