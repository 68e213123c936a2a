/* The framing of a .jbp file: a header, then blocks, each a few columns of bytes. */
#pragma once

#include "base/vec.h"
#include "lib/cursor.h"

#include <zstd.h>

#define JBP_MAGIC "\x89JBP\r\n\x1a\n"

enum {
    JBP_MAGIC_BYTES = 8,
    JBP_VERSION = 1,
    JBP_MAX_COLUMNS = 11,
    JBP_MAX_BLOCK_BYTES = 512 << 20,
};

/* In the order that one flush writes them, which puts definitions before their use. */
enum block_kind {
    BLOCK_FACTS = 1,
    BLOCK_SYMBOLS,
    BLOCK_CODE,
    BLOCK_CODE_BYTES,
    BLOCK_SAMPLES,
    BLOCK_JIT_EVENTS,
    BLOCK_NATIVE_CODE,
    BLOCK_END, /* But this is the last of a file. */
    BLOCK_CALLS,
    BLOCK_KIND_COUNT,
};

struct column {
    VEC(uint8_t) bytes;
};

static inline void put_number(struct column *column, uint64_t number)
{
    VEC_RESERVE(column->bytes, 10);
    for (; number >= 0x80; number >>= 7)
        column->bytes.items[column->bytes.count++] = (uint8_t)(number | 0x80);
    column->bytes.items[column->bytes.count++] = (uint8_t)number;
}

static inline void put_bytes(struct column *column, const void *bytes, size_t size)
{
    VEC_RESERVE(column->bytes, size);
    if (size)
        memcpy(column->bytes.items + column->bytes.count, bytes, size);
    column->bytes.count += size;
}

static inline void put_string(struct column *column, const char *text)
{
    put_bytes(column, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* `value - base`, folded so that small differences of either sign are short. */
static inline void put_difference(struct column *column, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    put_number(column, difference << 1 ^ (difference >> 63 ? UINT64_MAX : 0));
}

static inline uint64_t take_difference(struct cursor *column, uint64_t base)
{
    uint64_t folded = cursor_uleb(column);
    return base + (folded >> 1 ^ (folded & 1 ? UINT64_MAX : 0));
}

/* A block being filled. */
struct draft {
    struct column columns[JBP_MAX_COLUMNS];
};

size_t draft_size(const struct draft *draft);
void draft_free(struct draft *draft);

/* Appends the finished block to `out`, and empties the draft. */
void block_pack(enum block_kind kind, struct draft *draft, ZSTD_CCtx *compressor,
                struct column *out);

/* A block being read. Columns that it lacks are empty. */
struct block {
    unsigned kind;        /* 0 if its header is damaged. */
    size_t stated_length; /* In the file, with its header; also 0 then. */
    struct cursor columns[JBP_MAX_COLUMNS];
    struct column storage;
};

enum block_status { BLOCK_GOOD, BLOCK_DAMAGED, BLOCK_TORN };

/* Reads the block at the file's position, and moves on to the next one that looks sound. */
enum block_status block_unpack(struct cursor *file, ZSTD_DCtx *decompressor, struct block *block);

static inline bool block_has_failed(const struct block *block)
{
    bool has_failed = false;
#pragma GCC unroll JBP_MAX_COLUMNS
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++)
        has_failed |= block->columns[i].failed;
    return has_failed;
}

/* What the blocks in the rest of `file` say that they unpack to. */
uint64_t block_total_size(struct cursor file);
