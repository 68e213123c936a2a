/* Finds a perf.data's records: in compressed chunks, and past damage. */
#include "formats/perf_data/internal.h"

#include <zstd.h>

enum {
    LAST_CONCEIVABLE_KERNEL_RECORD = 40,
    CONVINCING_RECORDS = 4, /* So many in a row end a damaged stretch. */
    RELEASE_STEP_BYTES = 512 << 10,
    MAX_EXPANSION = 10000, /* Copies of the stack are mostly zeros, but not more so than this. */
    MAX_NOTES = 5,
};

struct walker {
    const struct perf_data_part *part;
    struct record_walk *walk;
    size_t offset, note_count;
    /* All chunks form one stream, and a record may span two. */
    ZSTD_DCtx *zstd;
    VEC(uint8_t) unpacked;
    uint64_t unpacked_total;
    bool is_stream_ruined;
};

enum verdict { IS_RECORD, IS_PARTIAL, IS_NONSENSE };

static enum verdict take_record(struct cursor *c, uint32_t *type, struct cursor *record)
{
    struct cursor header = *c;
    *type = cursor_u32(&header);
    cursor_u16(&header);
    uint16_t size = cursor_u16(&header);
    if (header.failed)
        return IS_PARTIAL;
    if (!*type || *type > TOOL_LAST_CONCEIVABLE || size < RECORD_HEADER_BYTES ||
        (*type > LAST_CONCEIVABLE_KERNEL_RECORD && *type < TOOL_FIRST))
        return IS_NONSENSE;
    if (size > cursor_left(c))
        return IS_PARTIAL;
    *record = cursor_slice(c, size);
    return IS_RECORD;
}

static void complain(struct walker *walker, const char *complaint)
{
    if (walker->walk->notes && walker->note_count++ < MAX_NOTES)
        emit_note(walker->walk->notes, NOTE_WARNING, "%s: the record at offset %zu %s",
                  walker->part->path, walker->offset, complaint);
}

static void ruin_stream(struct walker *walker)
{
    complain(walker, "cannot be decompressed, and so nor can those after it");
    walker->is_stream_ruined = true;
}

static void visit_unpacked(struct walker *walker)
{
    struct cursor c = {walker->unpacked.items, walker->unpacked.count,
                       .swapped = walker->part->records.swapped};
    uint32_t type;
    struct cursor record;
    enum verdict verdict;
    while ((verdict = take_record(&c, &type, &record)) == IS_RECORD)
        walker->walk->visit(walker->walk, type, record, false);
    if (verdict == IS_NONSENSE)
        ruin_stream(walker);
    walker->unpacked.count = cursor_left(&c);
    memmove(walker->unpacked.items, c.data + c.pos, walker->unpacked.count);
}

static void unpack(struct walker *walker, uint32_t type, struct cursor record)
{
    cursor_take(&record, RECORD_HEADER_BYTES);
    uint64_t size = type == TOOL_COMPRESSED ? cursor_left(&record) : cursor_u64(&record);
    struct cursor chunk = cursor_slice(&record, size);
    walker->zstd = walker->zstd ? walker->zstd : must_allocate(ZSTD_createDCtx());
    ZSTD_inBuffer in = {chunk.data, chunk.len, 0};
    for (bool has_more = true; has_more && !walker->is_stream_ruined;) {
        ZSTD_outBuffer out = {.size = ZSTD_DStreamOutSize()};
        VEC_RESERVE(walker->unpacked, out.size);
        out.dst = walker->unpacked.items + walker->unpacked.count;
        if (ZSTD_isError(ZSTD_decompressStream(walker->zstd, &out, &in)) ||
            walker->unpacked_total / MAX_EXPANSION > walker->part->records.len) {
            ruin_stream(walker);
            return;
        }
        walker->unpacked.count += out.pos;
        walker->unpacked_total += out.pos;
        has_more = in.pos < in.size || out.pos == out.size;
        visit_unpacked(walker);
    }
}

/* Two kinds are followed by bytes that their size does not count. */
static void skip_payload(struct cursor *c, uint32_t type, struct cursor record)
{
    cursor_take(&record, RECORD_HEADER_BYTES);
    uint64_t size = type == TOOL_AUXTRACE       ? cursor_u64(&record)
                    : type == TOOL_TRACING_DATA ? cursor_u32(&record)
                                                : 0;
    cursor_take(c, MIN(size, cursor_left(c)));
}

static bool starts_records(struct cursor c)
{
    uint32_t type;
    struct cursor record;
    for (int i = 0; i < CONVINCING_RECORDS && cursor_left(&c); i++)
        if (take_record(&c, &type, &record) != IS_RECORD || record.len % sizeof(uint32_t) ||
            (!i && type != PERF_RECORD_SAMPLE && type != TOOL_FINISHED_ROUND))
            return false;
    return true;
}

static void skip_damage(struct walker *walker, struct cursor *c, enum verdict verdict)
{
    do
        cursor_take(c, 1);
    while (!starts_records(*c));
    AUTO(free) char *skipped = xformat("is damaged; skipped %zu bytes", c->pos - walker->offset);
    complain(walker, verdict == IS_PARTIAL && !cursor_left(c) ? "is cut short" : skipped);
}

void perf_part_walk(const struct perf_data_part *part, struct record_walk *walk)
{
    struct walker walker = {part, .walk = walk};
    struct cursor c = part->records;
    for (size_t released = 0; cursor_left(&c);) {
        walker.offset = c.pos;
        uint32_t type;
        struct cursor record;
        enum verdict verdict = take_record(&c, &type, &record);
        if (verdict != IS_RECORD) {
            skip_damage(&walker, &c, verdict);
        } else if (type == TOOL_COMPRESSED || type == TOOL_COMPRESSED_ALIGNED) {
            unpack(&walker, type, record);
        } else {
            walk->visit(walk, type, record, true);
            skip_payload(&c, type, record);
        }
        /* From the start, since records that waited for their turn have been read again. */
        if (c.pos - released > RELEASE_STEP_BYTES) {
            released = c.pos;
            file_view_release_pages(c.data, released);
        }
    }
    ZSTD_freeDCtx(walker.zstd);
    VEC_FREE(walker.unpacked);
}
