#include "formats/jbp.h"

#include "base/progress.h"
#include "formats/jbp/calls.h"
#include "formats/jbp/code.h"
#include "formats/jbp/records.h"
#include "formats/jbp/samples.h"

#include <endian.h>
#include <inttypes.h>

enum { MAX_DAMAGE_NOTES = 10 };
/* Samples of threads that only wait are the most alike, and shrink some hundred times. */
enum { MAX_EXPANSION = 10000, LEAST_EXPANSION_LIMIT = 256 << 20 };

/* Each lost stack costs memory, and a block of a few bytes can claim millions. */
enum { LOST_STACKS_IN_ANY_FILE = 1 << 20, LOST_STACKS_PER_BYTE = 16 };

DEFINE_AUTO(ZSTD_DCtx *, ZSTD_freeDCtx)

struct reader {
    const char *path;
    struct event_sink *sink;
    struct sample_reader samples;
    struct block block;
    size_t good_blocks, bad_blocks;
};

static bool recognises(const uint8_t *data, size_t size)
{
    return size >= JBP_MAGIC_BYTES && memcmp(data, JBP_MAGIC, JBP_MAGIC_BYTES) == 0;
}

static bool read_block(struct reader *reader)
{
    switch (reader->block.kind) {
    case BLOCK_FACTS:
    case BLOCK_SYMBOLS:
    case BLOCK_CODE_BYTES:
    case BLOCK_JIT_EVENTS:
        return records_read(&reader->block, reader->sink);
    case BLOCK_CODE:
    case BLOCK_NATIVE_CODE:
        return code_read(&reader->block, reader->sink);
    case BLOCK_SAMPLES:
        return sample_reader_read(&reader->samples, &reader->block, reader->sink);
    case BLOCK_CALLS:
        return calls_read(&reader->block, reader->sink);
    default:
        return true;
    }
}

/* `length` is what was skipped; it may be more than one block. */
static void report_damage(struct reader *reader, size_t offset, size_t length, bool is_at_end)
{
    const struct block *block = &reader->block;
    bool may_hold_code = block->kind == BLOCK_CODE || length != block->stated_length;
    bool loses_names = may_hold_code && !is_at_end;
    if (loses_names)
        EMIT(reader->sink, EVENT_CODE_LOST, 0, .lost_process = NO_ID);
    if (reader->bad_blocks++ < MAX_DAMAGE_NOTES)
        emit_note(reader->sink, NOTE_WARNING, "%s is damaged at offset %zu: skipped %zu bytes%s",
                  reader->path, offset, length,
                  loses_names ? "; they may have replaced earlier code, so later samples in that "
                                "code go unnamed"
                              : "");
}

static void read_blocks(struct reader *reader, struct cursor *file)
{
    AUTO(ZSTD_freeDCtx) ZSTD_DCtx *decompressor = must_allocate(ZSTD_createDCtx());
    bool has_ended = false;
    while (cursor_left(file)) {
        size_t offset = file->pos;
        progress_at(offset, file->len);
        enum block_status status = block_unpack(file, decompressor, &reader->block);
        has_ended = has_ended || reader->block.kind == BLOCK_END;
        if (status == BLOCK_GOOD && read_block(reader)) {
            reader->good_blocks++;
        } else if (status == BLOCK_TORN) {
            emit_note(reader->sink, NOTE_WARNING,
                      "%s is cut short: skipped the last %zu bytes, from offset %zu", reader->path,
                      file->len - offset, offset);
            return;
        } else {
            report_damage(reader, offset, file->pos - offset, !cursor_left(file));
        }
    }
    if (!has_ended)
        emit_note(reader->sink, NOTE_WARNING,
                  "%s stops at offset %zu without its end mark: the recording is still running, or "
                  "was stopped abruptly",
                  reader->path, file->len);
}

static struct error *read_file(const struct source_file *source, struct event_sink *sink)
{
    struct cursor file = cursor_over(source->data, source->size);
    cursor_take(&file, JBP_MAGIC_BYTES);
    uint32_t version = le32toh(cursor_u32(&file));
    if (!file.failed && version != JBP_VERSION)
        return error_suggest(error_new("%s has format version %" PRIu32
                                       " at offset %d, and this jitbeacon reads version %d",
                                       source->path, version, JBP_MAGIC_BYTES, JBP_VERSION),
                             "open it with the release that recorded it, or a later one");

    uint64_t limit = MAX((uint64_t)source->size * MAX_EXPANSION, (uint64_t)LEAST_EXPANSION_LIMIT);
    if (block_total_size(file) > limit)
        return error_suggest(error_new("%s expands to more than %" PRIu64
                                       " MiB, the limit for its size",
                                       source->path, limit >> 20),
                             "it is hardly a real recording; record it again");

    struct reader reader = {.path = source->path, .sink = sink};
    reader.samples.max_lost_stacks = LOST_STACKS_IN_ANY_FILE + source->size * LOST_STACKS_PER_BYTE;
    size_t start = file.pos;
    read_blocks(&reader, &file);
    if (reader.bad_blocks > MAX_DAMAGE_NOTES)
        emit_note(sink, NOTE_WARNING, "%s is damaged in %zu more places", source->path,
                  reader.bad_blocks - MAX_DAMAGE_NOTES);
    if (reader.samples.samples_skipped)
        emit_note(sink, NOTE_WARNING,
                  "skipped %" PRIu64 " more samples, whose stacks were in the damaged part",
                  reader.samples.samples_skipped);
    sample_reader_free(&reader.samples);
    VEC_FREE(reader.block.storage.bytes);
    if (!reader.good_blocks)
        return error_suggest(
            error_new("%s is cut short or damaged from offset %zu on, and holds nothing readable",
                      source->path, start),
            "record it again");
    return NULL;
}

const struct source_format jbp_format = {
    .name = "jbp", .recognises = recognises, .read = read_file};
