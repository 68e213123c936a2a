#include "formats/journal.h"

#include "base/progress.h"
#include "base/span.h"
#include "formats/code_stream.h"
#include "formats/description.h"
#include "lib/cursor.h"

#include <inttypes.h>

enum { RECORD_ALIGNMENT = 8, MAX_DAMAGE_NOTES = 10 };

struct journal_stream {
    struct code_stream stream;
    struct event_sink *sink;
    char *path;
    uint32_t process;
    struct description_reader reader;
    uint64_t offset;        /* Of the next chunk, in the file. */
    uint64_t damage_offset; /* Where the bytes that are being skipped began, or 0. */
    size_t damage_count, record_count;
    bool may_end_in_zeros;
};

static bool recognises(const uint8_t *data, size_t size)
{
    size_t length = strlen(JBI_JOURNAL_MAGIC);
    return size >= length && memcmp(data, JBI_JOURNAL_MAGIC, length) == 0;
}

bool journal_read_header(const void *data, size_t size, struct jbi_journal_header *header)
{
    struct cursor bytes = cursor_over(data, size);
    cursor_copy(&bytes, header, sizeof *header);
    return recognises(data, size) && header->version == JBI_JOURNAL_VERSION;
}

/* A record states its size twice over, which also tells one from the bytes around it. */
static bool is_sound(const struct jbi_journal_record *record)
{
    uint64_t size = sizeof *record + record->description_size +
                    (record->has_bytes ? (uint64_t)record->size : 0);
    bool has_description = record->description_size > JBI_AT_NAME;
    bool has_code = record->id > 0 && record->start + record->size > record->start;
    return record->record_size == roundup(size, RECORD_ALIGNMENT) &&
           record->record_size <= CODE_STREAM_MAX_RECORD && record->kind &&
           record->has_bytes <= 1 &&
           (has_code || (record->kind == JB_EVENT_JIT && !record->id && !record->start)) &&
           record->description_size % sizeof(uint32_t) == 0 &&
           (record->kind != JB_EVENT_LOAD || has_description);
}

static bool read_jit(struct cursor bytes, struct jit_event *jit)
{
    struct jbi_journal_jit packed;
    cursor_copy(&bytes, &packed, sizeof packed);
    *jit = (struct jit_event){jit->process,
                              packed.kind,
                              packed.unit,
                              packed.line,
                              packed.offset,
                              packed.guard_count,
                              packed.operation_count,
                              jit->address,
                              packed.parent_start,
                              packed.number,
                              packed.guard,
                              packed.count,
                              .duration_ns = packed.duration_ns};
    jit->name = cursor_string(&bytes);
    jit->file = cursor_string(&bytes);
    jit->tier = cursor_string(&bytes);
    jit->reason = cursor_string(&bytes);
    return !bytes.failed;
}

static void emit_record(struct journal_stream *journal, const struct jbi_journal_record *record,
                        const uint8_t *rest)
{
    const uint8_t *bytes = record->has_bytes ? rest + record->description_size : NULL;
    struct event event = {.time_ns = record->time_ns, .library_id = record->id};
    switch (record->kind) {
    case JB_EVENT_LOAD:
        event.kind = EVENT_CODE_LOAD;
        event.load =
            (struct code_load_event){journal->process, record->start, record->size, .bytes = bytes};
        description_read(&journal->reader,
                         (struct jbi_description){(const void *)rest, record->description_size},
                         &event.load);
        break;
    case JB_EVENT_MOVE:
        event.kind = EVENT_CODE_MOVE;
        event.move = (struct code_move_event){journal->process, record->old_start, record->start,
                                              record->size};
        break;
    case JB_EVENT_PATCH:
        event.kind = EVENT_CODE_PATCH;
        event.patch =
            (struct code_bytes_event){journal->process, record->start, record->size, bytes};
        break;
    case JB_EVENT_UNLOAD:
        event.kind = EVENT_CODE_UNLOAD;
        event.unload = (struct code_unload_event){journal->process, record->start, record->size};
        break;
    case JB_EVENT_JIT:
        event.kind = EVENT_JIT;
        event.jit = (struct jit_event){journal->process, .address = record->start};
        if (!read_jit(cursor_over(rest, record->description_size), &event.jit))
            return;
        break;
    default:
        return; /* A later version's. */
    }
    journal->record_count++;
    journal->sink->emit(journal->sink, &event);
}

static void end_damage(struct journal_stream *journal, uint64_t offset, bool is_at_end)
{
    if (!journal->damage_offset)
        return;
    if (!is_at_end)
        EMIT(journal->sink, EVENT_CODE_LOST, 0, .lost_process = journal->process);
    if (journal->damage_count++ < MAX_DAMAGE_NOTES)
        emit_note(journal->sink, NOTE_WARNING,
                  "%s is %s at offset %" PRIu64 ": skipped %" PRIu64 " bytes", journal->path,
                  is_at_end ? "cut short or damaged" : "damaged", journal->damage_offset,
                  offset - journal->damage_offset);
    journal->damage_offset = 0;
}

static bool is_all_zeros(const uint8_t *data, size_t size)
{
    return !size || (!data[0] && memcmp(data, data + 1, size - 1) == 0);
}

static size_t feed(struct code_stream *stream, const struct code_chunk *chunk)
{
    struct journal_stream *journal = (struct journal_stream *)stream;
    size_t at = journal->offset ? 0 : sizeof(struct jbi_journal_header);
    if (at > chunk->size)
        return chunk->is_last ? chunk->size : 0;
    while (at < chunk->size) {
        progress_at(at, chunk->size);
        size_t left = chunk->size - at;
        struct cursor bytes = cursor_over(chunk->data + at, left);
        struct jbi_journal_record record;
        cursor_copy(&bytes, &record, sizeof record);
        bool is_whole = is_sound(&record) && record.record_size <= left;
        if (is_whole) {
            end_damage(journal, journal->offset + at, false);
            emit_record(journal, &record, chunk->data + at + sizeof record);
            at += record.record_size;
        } else if (!chunk->is_last && (bytes.failed || is_sound(&record))) {
            break;
        } else if (journal->damage_offset) {
            at += MIN(left, RECORD_ALIGNMENT);
        } else if (journal->may_end_in_zeros && is_all_zeros(chunk->data + at, left)) {
            at = chunk->size;
        } else {
            journal->damage_offset = journal->offset + at;
        }
    }
    journal->offset += at;
    if (chunk->is_last)
        end_damage(journal, journal->offset, true);
    if (chunk->is_last && journal->damage_count > MAX_DAMAGE_NOTES)
        emit_note(journal->sink, NOTE_WARNING, "%s is damaged in %zu more places", journal->path,
                  journal->damage_count - MAX_DAMAGE_NOTES);
    return at;
}

static void free_stream(struct code_stream *stream)
{
    struct journal_stream *journal = (struct journal_stream *)stream;
    description_reader_free(&journal->reader);
    free(journal->path);
    free(journal);
}

struct code_stream *journal_stream_new(const char *path, uint32_t process, struct event_sink *sink)
{
    struct journal_stream *journal = xmalloc(sizeof *journal);
    *journal =
        (struct journal_stream){{feed, free_stream}, sink, xstrdup(path), .process = process};
    return &journal->stream;
}

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    struct jbi_journal_header header;
    if (file->size < sizeof header)
        return error_suggest(
            error_new("%s is a journal, but is cut short in its header", file->path),
            "copy it again");
    if (!journal_read_header(file->data, file->size, &header))
        return error_suggest(error_new("%s is a journal of version %" PRIu32
                                       ", and this jitbeacon reads version %d",
                                       file->path, header.version, JBI_JOURNAL_VERSION),
                             "open it with the release that the library is from, or a later one");
    EMIT(sink, EVENT_PROCESS, 0, .process = {0, header.pid, NO_ID, (uint16_t)header.machine, ""});

    /* What lies past the end is spare room, or a record that was never finished. */
    bool has_end =
        header.end >= sizeof header && header.end <= file->size && !(header.end % RECORD_ALIGNMENT);
    struct journal_stream *journal = (void *)journal_stream_new(file->path, 0, sink);
    journal->may_end_in_zeros = !has_end;
    feed(&journal->stream,
         &(struct code_chunk){file->data, has_end ? header.end : file->size, .is_last = true});
    size_t damage_count = journal->damage_count, record_count = journal->record_count;
    free_stream(&journal->stream);
    if (!record_count && (damage_count || !has_end))
        return error_suggest(
            error_new("%s is a journal, but is cut short or damaged and has no readable code",
                      file->path),
            "copy it again");
    if (!has_end && !damage_count)
        emit_note(sink, NOTE_WARNING,
                  "%s is cut short or damaged: it has %zu bytes, and its header says %" PRIu64,
                  file->path, file->size, header.end);
    if (header.error)
        emit_note(sink, NOTE_WARNING, "%s stops early, since its writer could not go on: %s",
                  file->path, strerror(header.error));
    return NULL;
}

const struct source_format journal_format = {"journal", recognises, read_file};
