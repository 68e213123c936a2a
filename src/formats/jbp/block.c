#include "formats/jbp/block.h"

#include <endian.h>
#include <xxhash.h>

#define BLOCK_MAGIC "jbB"

enum { BLOCK_MAGIC_BYTES = 3, COMPRESSION_LEVEL = 3 };

/* Little-endian. */
struct block_header {
    char magic[BLOCK_MAGIC_BYTES];
    uint8_t kind;
    uint32_t packed_size, size;
    uint32_t check; /* Of the fields above. zstd has its own for the payload. */
};

static uint32_t check_of(const struct block_header *header)
{
    return XXH32(header, offsetof(struct block_header, check), 0);
}

size_t draft_size(const struct draft *draft)
{
    size_t size = 0;
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++)
        size += draft->columns[i].bytes.count;
    return size;
}

void draft_free(struct draft *draft)
{
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++)
        VEC_FREE(draft->columns[i].bytes);
}

static void compress(ZSTD_CCtx *compressor, const struct column *in, ZSTD_EndDirective directive,
                     struct column *out)
{
    VEC_RESERVE(out->bytes, ZSTD_compressBound(in->bytes.count) + ZSTD_CStreamOutSize());
    ZSTD_inBuffer input = {in->bytes.items, in->bytes.count, 0};
    ZSTD_outBuffer output = {out->bytes.items, out->bytes.capacity, out->bytes.count};
    /* With room for the worst case, only a failed allocation can make it stop short. */
    if (ZSTD_isError(ZSTD_compressStream2(compressor, &output, &input, directive)))
        must_allocate(NULL);
    out->bytes.count = output.pos;
}

void block_pack(enum block_kind kind, struct draft *draft, ZSTD_CCtx *compressor,
                struct column *out)
{
    struct column sizes = {0};
    put_number(&sizes, JBP_MAX_COLUMNS);
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++)
        put_number(&sizes, draft->columns[i].bytes.count);
    size_t size = sizes.bytes.count + draft_size(draft), start = out->bytes.count;
    struct block_header header = {BLOCK_MAGIC, (uint8_t)kind, .size = htole32((uint32_t)size)};
    put_bytes(out, &header, sizeof header);

    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(compressor, size);
    compress(compressor, &sizes, ZSTD_e_continue, out);
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++) {
        /* A flush gives each column entropy tables of its own. */
        compress(compressor, &draft->columns[i],
                 i + 1 < JBP_MAX_COLUMNS ? ZSTD_e_flush : ZSTD_e_end, out);
        draft->columns[i].bytes.count = 0;
    }
    VEC_FREE(sizes.bytes);

    header.packed_size = htole32((uint32_t)(out->bytes.count - start - sizeof header));
    header.check = htole32(check_of(&header));
    memcpy(out->bytes.items + start, &header, sizeof header);
}

static bool take_header(struct cursor *file, struct block_header *header)
{
    cursor_copy(file, header, sizeof *header);
    return !file->failed && memcmp(header->magic, BLOCK_MAGIC, BLOCK_MAGIC_BYTES) == 0 &&
           le32toh(header->check) == check_of(header);
}

/* Moves to the first sound header after `start`, or to the end. Returns whether there is one. */
static bool find_header(struct cursor *file, size_t start)
{
    const uint8_t *at = file->data + start, *end = file->data + file->len;
    struct block_header header;
    while ((at = memmem(at + 1, (size_t)(end - at - 1), BLOCK_MAGIC, BLOCK_MAGIC_BYTES))) {
        struct cursor candidate = cursor_over(at, (size_t)(end - at));
        if (take_header(&candidate, &header))
            break;
    }
    file->failed = false;
    file->pos = at ? (size_t)(at - file->data) : file->len;
    return at != NULL;
}

static bool split_columns(struct block *block)
{
    struct cursor payload = cursor_over(block->storage.bytes.items, block->storage.bytes.count);
    uint64_t sizes[JBP_MAX_COLUMNS] = {0}, count = cursor_uleb(&payload);
    for (uint64_t i = 0; i < count && !payload.failed; i++) {
        uint64_t size = cursor_uleb(&payload);
        if (i < JBP_MAX_COLUMNS)
            sizes[i] = size;
    }
    for (size_t i = 0; i < JBP_MAX_COLUMNS; i++)
        block->columns[i] = cursor_slice(&payload, sizes[i]);
    return !payload.failed;
}

uint64_t block_total_size(struct cursor file)
{
    uint64_t total = 0;
    /* Every header, since a reader that meets damage looks for them inside blocks too. */
    for (bool has_more = cursor_left(&file) > 0; has_more;) {
        size_t start = file.pos;
        struct block_header header;
        if (take_header(&file, &header) && le32toh(header.packed_size) <= cursor_left(&file) &&
            le32toh(header.size) <= JBP_MAX_BLOCK_BYTES)
            total += le32toh(header.size);
        has_more = find_header(&file, start);
    }
    return total;
}

enum block_status block_unpack(struct cursor *file, ZSTD_DCtx *decompressor, struct block *block)
{
    size_t start = file->pos;
    struct block_header header;
    bool has_header = take_header(file, &header);
    block->kind = has_header ? header.kind : 0;
    size_t packed_size = le32toh(header.packed_size), size = le32toh(header.size);
    block->stated_length = has_header ? sizeof header + packed_size : 0;
    const uint8_t *packed = has_header ? cursor_take(file, packed_size) : NULL;
    if (packed && size <= JBP_MAX_BLOCK_BYTES) {
        block->storage.bytes.count = 0;
        VEC_RESERVE(block->storage.bytes, size);
        block->storage.bytes.count = size;
        if (ZSTD_decompressDCtx(decompressor, block->storage.bytes.items, size, packed,
                                packed_size) == size &&
            split_columns(block))
            return BLOCK_GOOD;
    }
    /* Bytes may have been added or lost, so the stated size is no guide. */
    bool ran_out = file->failed;
    return find_header(file, start) || !ran_out ? BLOCK_DAMAGED : BLOCK_TORN;
}
