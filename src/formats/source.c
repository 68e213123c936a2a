#include "formats/source.h"

#include "base/progress.h"
#include "base/vec.h"
#include "formats/calls_file.h"
#include "formats/jbp.h"
#include "formats/jitdump.h"
#include "formats/journal.h"
#include "formats/moarvm.h"
#include "formats/perf_map.h"
#include "formats/pypy_log.h"
#include "lib/cursor.h"

#include <endian.h>
#include <errno.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Those with a magic number come first, since text is recognised by a guess. */
static const struct source_format *formats[] = {
    NULL, /* For source_add_format. */
    &jbp_format,    &jitdump_format,  &journal_format, &calls_format, &pypy_log_format,
    &moarvm_format, &perf_map_format,
};

/* A compressed file may grow this many times, but always to the least size and never past the
 * greatest. */
enum { MAX_EXPANSION = 1000 };
#define LEAST_EXPANSION_LIMIT ((uint64_t)256 << 20)
#define GREATEST_EXPANSION_LIMIT ((uint64_t)4 << 30)

struct expansion {
    VEC(uint8_t) bytes;
    const char *damage; /* Why it stopped early, or NULL. */
    size_t damage_offset;
};

DEFINE_AUTO(ZSTD_DCtx *, ZSTD_freeDCtx)

void source_add_format(const struct source_format *format)
{
    formats[0] = format;
}

static const struct source_format *format_of(const struct source_file *file)
{
    for (size_t i = 0; file->size && i < COUNT_OF(formats); i++)
        if (formats[i] && formats[i]->recognises(file->data, file->size))
            return formats[i];
    return NULL;
}

static bool is_compressed(const struct source_file *file)
{
    struct cursor bytes = cursor_over(file->data, file->size);
    uint32_t stored = cursor_u32(&bytes), magic = le32toh(stored);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool may_be_source(const uint8_t *data, size_t size)
{
    struct source_file start = {"", data, size};
    return format_of(&start) || is_compressed(&start);
}

static struct error *expand(const struct source_file *file, struct expansion *expansion)
{
    uint64_t limit = MAX((uint64_t)file->size * MAX_EXPANSION, LEAST_EXPANSION_LIMIT);
    limit = MIN(limit, GREATEST_EXPANSION_LIMIT);
    AUTO(ZSTD_freeDCtx) ZSTD_DCtx *context = must_allocate(ZSTD_createDCtx());
    ZSTD_inBuffer in = {file->data, file->size, 0};
    while (expansion->bytes.count <= limit) {
        /* A block at a time, because a call that fails does not say what it wrote. */
        ZSTD_outBuffer out = {.size = ZSTD_DStreamOutSize()};
        VEC_RESERVE(expansion->bytes, out.size);
        out.dst = expansion->bytes.items + expansion->bytes.count;
        size_t wanted = ZSTD_decompressStream(context, &out, &in);
        expansion->bytes.count += out.pos;
        expansion->damage_offset = in.pos;
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
            must_allocate(NULL);
        if (ZSTD_isError(wanted)) {
            expansion->damage = ZSTD_getErrorName(wanted);
            return NULL;
        }
        if (in.pos == in.size && (!wanted || !out.pos)) {
            expansion->damage = wanted ? "it is cut short" : NULL;
            return NULL;
        }
        size_t size = expansion->bytes.count;
        if (size >= FILE_JUDGED_BYTES && size - out.pos < FILE_JUDGED_BYTES &&
            !format_of(&(struct source_file){file->path, expansion->bytes.items, size}))
            return NULL;
    }
    return error_suggest(error_new("%s expands to more than %zu MiB, the limit for its size",
                                   file->path, (size_t)(limit >> 20)),
                         "decompress it with 'zstd -d' and give the result");
}

static struct error *unknown_kind(const struct source_file *file)
{
    if (!file->size)
        return error_suggest(error_new("%s is empty", file->path),
                             "a running program may not have written to it yet");
    AUTO(free) char *kinds = xstrdup("");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        AUTO(free) char *before = kinds;
        kinds = xformat("%s%s%s", before, *before ? ", " : "", formats[i] ? formats[i]->name : "");
    }
    return error_suggest(error_new("%s is not a kind of file that jitbeacon reads", file->path),
                         "give one of these, plain or compressed with zstd: %s", kinds);
}

struct error *source_open(const char *path, struct opened_source *source)
{
    *source = (struct opened_source){0};
    struct error *error = file_contents_open_if(path, may_be_source, &source->contents);
    if (error && error->os_errno == EISDIR)
        return error_suggest(error, "name a file in it, such as jit-PID.dump or perf-PID.map; of "
                                    "what 'perf record --threads' wrote, the one called data");
    TRY(error);

    source->file = (struct source_file){path, source->contents.data, source->contents.size};
    /* Text can survive compression well enough to be recognised, so that comes second. */
    if (!is_compressed(&source->file)) {
        source->format = format_of(&source->file);
        return NULL;
    }
    AUTO(vec) struct expansion expansion = {0};
    TRY(expand(&source->file, &expansion));
    source->expanded = TAKE(expansion.bytes.items);
    source->file = (struct source_file){path, source->expanded, expansion.bytes.count};
    source->format = format_of(&source->file);
    if (expansion.damage)
        source->damage = xformat("%s: cannot decompress past offset %zu: %s", path,
                                 expansion.damage_offset, expansion.damage);
    return NULL;
}

void source_close(struct opened_source *source)
{
    file_contents_close(&source->contents);
    free(source->expanded);
    free(source->damage);
}

struct error *source_refusal(const struct opened_source *source)
{
    return source->damage
               ? error_suggest(error_new("%s", source->damage), "copy or compress the file again")
               : unknown_kind(&source->file);
}

struct error *source_emit(const struct opened_source *source, struct event_sink *sink)
{
    if (!source->format)
        return source_refusal(source);
    TRY(source->format->read(&source->file, sink));
    if (source->damage)
        emit_note(sink, NOTE_WARNING, "%s", source->damage);
    return NULL;
}

struct error *source_read(const char *path, struct event_sink *sink, const char **format)
{
    PROGRESS("reading %s", path);
    CLEANUP(source_close) struct opened_source source;
    TRY(source_open(path, &source));
    if (format && source.format)
        *format = source.format->name;
    return source_emit(&source, sink);
}
