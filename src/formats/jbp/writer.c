#include "formats/jbp.h"

#include "base/clock.h"
#include "base/file.h"
#include "formats/jbp/calls.h"
#include "formats/jbp/code.h"
#include "formats/jbp/records.h"
#include "formats/jbp/samples.h"

#include <endian.h>

/* Bounds the writer's memory, and what one damaged byte can take with it. */
enum { FULL_DRAFT_BYTES = 1 << 20 };

struct jbp_writer {
    struct event_sink sink;
    int fd, os_errno;
    ZSTD_CCtx *compressor;
    struct draft drafts[BLOCK_KIND_COUNT];
    struct code_context code, native_code;
    struct calls_context calls;
    struct sample_writer samples;
    struct column out;
};

static int write_out(struct jbp_writer *writer)
{
    if (!writer->os_errno)
        writer->os_errno =
            file_write_all(writer->fd, writer->out.bytes.items, writer->out.bytes.count);
    writer->out.bytes.count = 0;
    return writer->os_errno;
}

int jbp_writer_flush(struct jbp_writer *writer)
{
    sample_writer_end_block(&writer->samples, &writer->drafts[BLOCK_SAMPLES]);
    writer->code = writer->native_code = (struct code_context){0};
    writer->calls = (struct calls_context){0};
    for (enum block_kind kind = BLOCK_FACTS; kind < BLOCK_KIND_COUNT; kind++)
        if (draft_size(&writer->drafts[kind]))
            block_pack(kind, &writer->drafts[kind], writer->compressor, &writer->out);
    return write_out(writer);
}

static enum block_kind put_event(struct jbp_writer *writer, const struct event *event)
{
    switch (event->kind) {
    case EVENT_STACK:
    case EVENT_SAMPLE:
        sample_writer_put(&writer->samples, &writer->drafts[BLOCK_SAMPLES], event);
        return BLOCK_SAMPLES;
    case EVENT_FORGET_STACKS:
        jbp_writer_flush(writer);
        sample_writer_forget(&writer->samples);
        return BLOCK_SAMPLES;
    case EVENT_CODE_LOAD:
    case EVENT_CODE_MOVE:
    case EVENT_CODE_UNLOAD:
    case EVENT_CODE_PATCH:
    case EVENT_CODE_LOST:
        code_put(&writer->drafts[BLOCK_CODE], &writer->code, event);
        if (event->kind == EVENT_CODE_LOAD && event->load.bytes)
            EMIT(&writer->sink, EVENT_CODE_BYTES, event->time_ns,
                 .bytes = {event->load.process, event->load.address, event->load.size,
                           event->load.bytes});
        return BLOCK_CODE;
    case EVENT_NATIVE_CODE:
        code_put_native(&writer->drafts[BLOCK_NATIVE_CODE], &writer->native_code, &event->native);
        return BLOCK_NATIVE_CODE;
    case EVENT_RECORDING:
        writer->samples.next_period_us = event->recording.period_ns / NS_PER_US;
        __attribute__((fallthrough));
    default:
        if (calls_put(&writer->drafts[BLOCK_CALLS], &writer->calls, event))
            return BLOCK_CALLS;
        record_put(&writer->drafts[record_block_of(event)], event);
        return record_block_of(event);
    }
}

static void write_event(struct event_sink *sink, const struct event *event)
{
    struct jbp_writer *writer = (struct jbp_writer *)sink;
    if (draft_size(&writer->drafts[put_event(writer, event)]) >= FULL_DRAFT_BYTES)
        jbp_writer_flush(writer);
}

struct jbp_writer *jbp_writer_for_appending(int fd)
{
    struct jbp_writer *writer = xcalloc(1, sizeof *writer);
    writer->sink.emit = write_event;
    writer->fd = fd;
    writer->compressor = must_allocate(ZSTD_createCCtx());
    return writer;
}

struct jbp_writer *jbp_writer_new(int fd)
{
    struct jbp_writer *writer = jbp_writer_for_appending(fd);
    uint32_t version = htole32(JBP_VERSION);
    put_bytes(&writer->out, JBP_MAGIC, JBP_MAGIC_BYTES);
    put_bytes(&writer->out, &version, sizeof version);
    return writer;
}

struct event_sink *jbp_writer_sink(struct jbp_writer *writer)
{
    return &writer->sink;
}

int jbp_writer_finish(struct jbp_writer *writer)
{
    jbp_writer_flush(writer);
    block_pack(BLOCK_END, &writer->drafts[BLOCK_END], writer->compressor, &writer->out);
    int os_errno = write_out(writer);
    jbp_writer_free(writer);
    return os_errno;
}

void jbp_writer_free(struct jbp_writer *writer)
{
    for (size_t kind = 0; kind < COUNT_OF(writer->drafts); kind++)
        draft_free(&writer->drafts[kind]);
    sample_writer_forget(&writer->samples);
    VEC_FREE(writer->out.bytes);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}
