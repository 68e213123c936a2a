/* Finds where each record of a jitdump ends, which is not always where it says.
 *
 * A record whose sizes agree, and after which another starts, is taken at its word. Otherwise the
 * bytes from its prefix on are searched for the next record. The search never moves back, so time
 * is linear, and it waits wherever more bytes could change its mind, so chunks do not matter. */
#include "formats/jitdump.h"

#include "base/progress.h"
#include "formats/jitdump/decoder.h"

#include <inttypes.h>

struct jitdump_stream {
    struct code_stream stream;
    struct jitdump_decoder decoder;
    struct jitdump_history history;
    bool is_live, has_noted_unknown_id;

    /* The bytes at hand, by their offsets in the file. */
    const struct code_chunk *chunk;
    uint64_t start, end;
    uint64_t old_end, old_earliest_ns; /* Those from earlier chunks, and when they began to come. */

    struct jitdump_record current; /* The record whose end is sought. */
    bool is_decoded;
    uint64_t content_size; /* Once it is decoded. */
    bool trusts_size;
    uint64_t searched;   /* The next record does not start before this, unless by trust. */
    uint64_t expected;   /* The declared end, and that of any unknown records after it. */
    uint32_t unknown_id; /* The first of those, or 0. */
    bool ends_in_prefix; /* The file ends in the fixed part of the expected record. */
};

static const uint8_t *bytes_at(const struct jitdump_stream *s, uint64_t offset)
{
    return s->chunk->data + (offset - s->start);
}

static struct cursor cursor_at(const struct jitdump_stream *s, uint64_t offset, uint64_t size)
{
    return (struct cursor){bytes_at(s, offset), size, .swapped = s->history.is_swapped};
}

static uint64_t declared_end(const struct jitdump_stream *s)
{
    return s->current.offset + s->current.size;
}

static enum jitdump_verdict read_at(const struct jitdump_stream *s, uint64_t offset,
                                    struct jitdump_record *record)
{
    if (offset >= s->end)
        return JITDUMP_UNDECIDED;
    enum jitdump_verdict verdict = jitdump_record_read(bytes_at(s, offset), s->end - offset,
                                                       offset == s->expected, &s->history, record);
    record->offset = offset;
    return verdict;
}

/* Nothing vouches for an unknown record but a known one where it ends, so it is searched too. */
static void expect_past_unknown_record(struct jitdump_stream *s)
{
    struct cursor prefix = cursor_at(s, s->expected, s->end - s->expected);
    uint32_t id = cursor_u32(&prefix), size = cursor_u32(&prefix);
    if (id <= JITDUMP_UNWINDING_INFO || size < JITDUMP_PREFIX_SIZE || !s->expected)
        return;
    s->unknown_id = s->unknown_id ? s->unknown_id : id;
    s->expected += size;
}

static bool search(struct jitdump_stream *s, struct jitdump_record *next)
{
    for (; s->searched < s->end; s->searched++) {
        uint64_t limit = s->searched <= s->expected ? MIN(s->expected, s->end) : s->end;
        s->searched +=
            jitdump_skip_noise(bytes_at(s, s->searched), limit - s->searched, &s->history);
        enum jitdump_verdict verdict = read_at(s, s->searched, next);
        /* A size that is still trusted has not been reached. Only a live reader cannot wait to see
         * whether what it found is a record, or code that looks like one. */
        if (verdict == JITDUMP_RECORD)
            return !s->trusts_size || s->is_live;
        if (verdict == JITDUMP_UNDECIDED && !s->chunk->is_last)
            return false;
        if (s->searched == s->expected && verdict == JITDUMP_UNDECIDED)
            s->ends_in_prefix = true;
        else if (s->searched == s->expected)
            expect_past_unknown_record(s);
    }
    return false;
}

static bool find_next(struct jitdump_stream *s, struct jitdump_record *next)
{
    if (s->trusts_size) {
        enum jitdump_verdict verdict = read_at(s, s->expected, next);
        if (verdict == JITDUMP_RECORD)
            return true;
        if (s->chunk->is_last && s->expected == s->end)
            return false;
        s->trusts_size = verdict == JITDUMP_UNDECIDED && !s->chunk->is_last;
    }
    return search(s, next);
}

static void decode_current(struct jitdump_stream *s, uint64_t end)
{
    if (s->is_decoded)
        return;
    s->is_decoded = true;
    uint64_t offset = s->current.offset;
    s->decoder.earliest_ns = offset < s->old_end ? s->old_earliest_ns : s->chunk->earliest_ns;
    struct cursor bytes = cursor_at(s, offset, MIN(end - offset, JITDUMP_MAX_RECORD));
    s->content_size = jitdump_decode(&s->decoder, &s->current, &bytes);
}

static void report_unknown_id(struct jitdump_stream *s)
{
    if (!s->has_noted_unknown_id)
        emit_note(s->decoder.sink, NOTE_INFO,
                  "%s: ignored records of unknown kinds, the first with id %" PRIu32
                  " at offset %" PRIu64,
                  s->decoder.path, s->unknown_id, declared_end(s));
    s->has_noted_unknown_id = true;
}

static void report_unreadable(struct jitdump_stream *s, uint64_t offset, uint64_t end)
{
    jitdump_report_damage(&s->decoder, offset, "is unreadable; skipped %" PRIu64 " bytes",
                          end - offset);
    jitdump_decoder_skip(&s->decoder);
}

/* Decodes the current record now that the next is known to start at `end`. */
static void finish_current(struct jitdump_stream *s, uint64_t end)
{
    const struct jitdump_record *record = &s->current;
    decode_current(s, end);
    bool is_whole = jitdump_fills(s->content_size, end - record->offset);
    if (!s->content_size && record->id == JITDUMP_LOAD) {
        report_unreadable(s, record->offset, end);
    } else if (end == s->expected) {
        if (s->unknown_id)
            report_unknown_id(s);
    } else if (end > declared_end(s) && !is_whole) {
        report_unreadable(s, declared_end(s), end);
    } else {
        jitdump_report_damage(&s->decoder, record->offset,
                              "declares %" PRIu32 " bytes but has %" PRIu64 "; %s", record->size,
                              end - record->offset,
                              is_whole ? "nothing was lost" : "the rest of it is missing");
        if (!is_whole)
            jitdump_decoder_skip(&s->decoder);
    }
}

static void begin(struct jitdump_stream *s, const struct jitdump_record *record)
{
    progress_at(record->offset, s->end);
    s->current = *record;
    jitdump_history_add(&s->history, record);
    s->is_decoded = s->ends_in_prefix = false;
    s->trusts_size = record->is_consistent && record->size <= JITDUMP_MAX_RECORD;
    s->searched = record->offset + JITDUMP_PREFIX_SIZE;
    s->expected = declared_end(s);
    s->unknown_id = 0;
}

static void report_torn_tail(struct jitdump_stream *s, uint64_t offset)
{
    /* A process that is killed leaves what stdio had buffered unwritten, which is no fault. */
    if (!s->is_live)
        jitdump_report_damage(&s->decoder, offset,
                              "is cut short: the file ends after %" PRIu64 " of its bytes",
                              s->end - offset);
}

static void finish_file(struct jitdump_stream *s)
{
    const struct jitdump_record *record = &s->current;
    if (s->ends_in_prefix) {
        finish_current(s, s->expected);
        report_torn_tail(s, s->expected);
    } else if (declared_end(s) > s->end &&
               !jitdump_fills(record->content_size, s->end - record->offset)) {
        /* Samples may have fallen in the code of a torn load, so its name is still of use. */
        if (s->is_live || record->id == JITDUMP_HEADER)
            decode_current(s, s->end);
        report_torn_tail(s, record->offset);
    } else {
        finish_current(s, s->end);
    }
    jitdump_decoder_finish(&s->decoder);
}

/* Whether the current record can be decoded without waiting for another to follow it. */
static bool is_settled(const struct jitdump_stream *s)
{
    if (s->searched - s->current.offset >= JITDUMP_MAX_RECORD)
        return true;
    return s->current.is_consistent && declared_end(s) <= s->end &&
           (s->searched >= declared_end(s) || s->end - s->searched < JITDUMP_TELLING_SIZE);
}

static size_t feed(struct code_stream *stream, const struct code_chunk *chunk)
{
    struct jitdump_stream *s = (struct jitdump_stream *)stream;
    s->chunk = chunk;
    s->end = s->start + chunk->size;
    s->is_live |= chunk->latest_ns != 0;
    s->decoder.clock.lead_ns = chunk->lead_ns;
    s->decoder.latest_ns = MAX(s->decoder.latest_ns, chunk->latest_ns);

    for (struct jitdump_record next; find_next(s, &next); begin(s, &next))
        finish_current(s, next.offset);
    if (chunk->is_last) {
        finish_file(s);
        return chunk->size;
    }
    if (is_settled(s))
        decode_current(s, MIN(declared_end(s), s->end));

    uint64_t pending = s->is_decoded ? MAX(s->searched, declared_end(s)) : s->current.offset;
    if (pending >= s->old_end)
        s->old_earliest_ns = chunk->earliest_ns;
    s->old_end = s->end;
    size_t consumed = (s->is_decoded ? s->searched : s->current.offset) - s->start;
    s->start += consumed;
    return consumed;
}

static void free_stream(struct code_stream *stream)
{
    jitdump_decoder_free(&((struct jitdump_stream *)stream)->decoder);
    free(stream);
}

struct code_stream *jitdump_stream_new(const char *path, uint32_t process, struct event_sink *sink)
{
    struct jitdump_stream *s = xmalloc(sizeof *s);
    /* It starts as if after an empty record. */
    *s = (struct jitdump_stream){
        .stream = {feed, free_stream}, .current.id = JITDUMP_CLOSE, .is_decoded = true};
    jitdump_decoder_init(&s->decoder, path, process, sink);
    return &s->stream;
}

void jitdump_walk(const struct source_file *file, jitdump_visit_fn *visit, void *context)
{
    struct code_chunk chunk = {file->data, file->size, .is_last = true};
    struct jitdump_stream s = {.chunk = &chunk, .end = file->size};
    struct jitdump_record next;
    for (bool has_next = find_next(&s, &next); has_next;) {
        begin(&s, &next);
        has_next = find_next(&s, &next);
        uint64_t start = s.current.offset, end = has_next ? next.offset : s.end;
        visit(context, &s.current, cursor_at(&s, start, end - start));
    }
}

static bool recognises(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    uint32_t magic = cursor_u32(&bytes);
    return magic == JITDUMP_HEADER || magic == __builtin_bswap32(JITDUMP_HEADER);
}

static struct error *explain_ruin(const struct source_file *file, uint64_t offset)
{
    struct error *error =
        error_new("%s is a jitdump, but is damaged at offset %" PRIu64 " and has no readable code",
                  file->path, offset);
    const char replacement_character[] = "\xef\xbf\xbd";
    if (memmem(file->data, file->size, replacement_character, strlen(replacement_character)))
        return error_suggest(error, "it seems to have been converted to UTF-8 text; copy the "
                                    "original again as a binary file");
    return error_suggest(error, "copy it again once the program that writes it has ended");
}

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    struct code_stream *stream = jitdump_stream_new(file->path, NO_ID, sink);
    feed(stream, &(struct code_chunk){file->data, file->size, .is_last = true});
    const struct jitdump_decoder *decoder = &((struct jitdump_stream *)stream)->decoder;
    struct error *error = decoder->damage_count && !decoder->load_count
                              ? explain_ruin(file, decoder->first_damage_offset)
                              : NULL;
    free_stream(stream);
    return error;
}

const struct source_format jitdump_format = {"jitdump", recognises, read_file};
