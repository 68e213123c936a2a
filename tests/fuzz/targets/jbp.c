/* The .jbp file. A change to one would never get past its checksums, so most inputs are its columns
 * in the clear, with marks between them, and are packed here. */
#include "formats/jbp.h"
#include "formats/calls_file.h"
#include "formats/jbp/block.h"
#include "formats/journal.h"
#include "harness/outputs.h"
#include "harness/seeds.h"

#include <elf.h>
#include <sys/mman.h>

/* After a mark comes the kind of a new block, or 0 for the next column. */
#define MARK "\xf7|\xf7"
enum { MARK_BYTES = sizeof MARK - 1, HEADER_BYTES = JBP_MAGIC_BYTES + sizeof(uint32_t) };

DEFINE_AUTO(ZSTD_DCtx *, ZSTD_freeDCtx)

static bool read_file(struct input input)
{
    return use_source(&jbp_format, "x.jbp", input);
}

static bool read_columns(struct input input)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : must_allocate(ZSTD_createCCtx());
    AUTO(vec) struct column file = {0};
    put_bytes(&file, JBP_MAGIC, JBP_MAGIC_BYTES);
    put_bytes(&file, &(uint32_t){JBP_VERSION}, sizeof(uint32_t));
    CLEANUP(draft_free) struct draft draft = {0};
    unsigned kind = BLOCK_FACTS, column = 0;
    for (struct cursor rest = cursor_over(input.data, input.size); cursor_left(&rest);) {
        const uint8_t *start = rest.data + rest.pos;
        const uint8_t *mark = memmem(start, cursor_left(&rest), MARK, MARK_BYTES);
        size_t size = mark ? (size_t)(mark - start) : cursor_left(&rest);
        put_bytes(&draft.columns[column++ % JBP_MAX_COLUMNS], start, size);
        cursor_take(&rest, size + MARK_BYTES);
        unsigned next_kind = cursor_u8(&rest);
        if (next_kind || !cursor_left(&rest)) {
            block_pack(kind, &draft, compressor, &file);
            kind = next_kind;
            column = 0;
        }
    }
    return read_file((struct input){file.bytes.items, file.bytes.count, input.variant});
}

static void emit_code(struct event_sink *sink)
{
    const struct source_line lines[] = {{0, 9, "a.c"}, {4, 3, "a.c"}, {14, 70, "b.c"}};
    const struct inlined_call inlined = {"inner", "b.c", 60, 0, 4, "a.c"};
    const struct code_details details = {"", "a.c", 8, &inlined, 1, (uint32_t[]){0, 0, 1}, NULL, 0};
    EMIT(sink, EVENT_MODULE, 0, .module = {0, MODULE_NATIVE, "/library", "00ff"});
    EMIT(sink, EVENT_MODULE, 0, .module = {1, MODULE_MEMORY, "//anon", ""});
    EMIT(sink, EVENT_MAPPING, 9, .mapping = {0, 0, SEED_LIBRARY, 0x1000, 0, false});
    EMIT(sink, EVENT_MAPPING, 9, .mapping = {0, 1, SEED_CODE, 0x1000, 0, true});
    EMIT(sink, EVENT_SYMBOL, 0, .symbol = {0, 0, SEED_CODE_BYTES, "_Z4mainv"});
    EMIT(sink, EVENT_NATIVE_CODE, 0,
         .native = {0,
                    {0, 0, SEED_CODE_BYTES, "main", .bytes = seed_code, lines, COUNT_OF(lines),
                     .details = &details}});
    for (uint64_t time_ns = 10; time_ns < 400; time_ns += 100) {
        EMIT(sink, EVENT_CODE_LOAD, time_ns,
             .load = {0, SEED_CODE, SEED_CODE_BYTES, "JS:*hot a.js:1:2", .lines = lines, 2});
        EMIT(sink, EVENT_CODE_BYTES, time_ns, .bytes = {0, SEED_CODE, SEED_CODE_BYTES, seed_code});
    }
    EMIT(sink, EVENT_CODE_READ, 350, .read = {0, SEED_CODE, 9, 5, seed_code, 10, 20, 1});
    EMIT(sink, EVENT_CODE_PATCH, 360, .patch = {0, SEED_CODE + 14, 2, seed_code});
    EMIT(sink, EVENT_CODE_LOAD, 200,
         .load = {0, SEED_CODE + 64, 8, "late", true, .earliest_ns = 5});
    EMIT(sink, EVENT_CODE_WINDOW, 100, .bytes = {0, SEED_CODE + 128, SEED_CODE_BYTES, seed_code});
}

/* What no file but a recording has. */
static void emit_recording(struct event_sink *sink)
{
    EMIT(sink, EVENT_RECORDING, 7,
         .recording = {"node a.js", "perf", 1000, 1799999999, true, false});
    EMIT(sink, EVENT_PROCESS, 8, .process = {0, SEED_PID, NO_ID, EM_X86_64, "node"});
    EMIT(sink, EVENT_PROCESS, 90, .process = {1, SEED_PID + 1, 0, EM_X86_64, "node"});
    emit_code(sink);
    const uint64_t addresses[] = {SEED_LIBRARY + 14, SEED_CODE + 13, SEED_CODE + 66,
                                  SEED_CODE + 132};
    for (uint32_t id = 0, stack = 0; id < 2; id++) {
        EMIT(sink, EVENT_THREAD, 0, .thread = {id, id, SEED_PID + id, "worker"});
        EMIT(sink, EVENT_STACK, 0, .stack = {0, id ? ROOT_CUT : ROOT_THREAD, id});
        stack++;
        for (uint32_t i = 0; i < COUNT_OF(addresses); i++) {
            EMIT(sink, EVENT_STACK, 0, .stack = {stack++, .address = addresses[i]});
            EMIT(sink, EVENT_SAMPLE, 100 + 40 * stack, .sample = {id, stack, i == 2, i / 3});
        }
    }
    EMIT(sink, EVENT_SAMPLES_LOST, 0, .lost_count = 12);
    EMIT(sink, EVENT_NOTE, 0, .note = {NOTE_INFO, "hello"});
    EMIT(sink, EVENT_END, 1000, );
}

/* Turns seeds of another format into ours. */
struct conversion {
    struct seeds seeds, *next;
    const struct source_format *format; /* NULL for the recording above. */
    bool is_unpacked;
};

static byte_list unpacked(struct cursor file)
{
    AUTO(ZSTD_freeDCtx) ZSTD_DCtx *decompressor = must_allocate(ZSTD_createDCtx());
    struct block block = {0};
    byte_list columns = {0};
    for (cursor_take(&file, HEADER_BYTES); cursor_left(&file);) {
        REQUIRE(block_unpack(&file, decompressor, &block) == BLOCK_GOOD);
        for (size_t i = 0; i < JBP_MAX_COLUMNS; i++) {
            put(&columns, MARK, MARK_BYTES);
            PUT(&columns, uint8_t, (uint8_t)(i ? 0 : block.kind));
            put(&columns, block.columns[i].data, block.columns[i].len);
        }
    }
    VEC_FREE(block.storage.bytes);
    return columns;
}

static void convert(struct seeds *seeds, const void *data, size_t size)
{
    const struct conversion *conversion = (struct conversion *)seeds;
    AUTO(close) int fd = memfd_create("seed", MFD_CLOEXEC);
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct event_sink *sink = jbp_writer_sink(writer);
    if (conversion->format)
        REQUIRE(!conversion->format->read(&(struct source_file){"seed", data, size}, sink));
    else
        emit_recording(sink);
    CLEANUP(file_view_close) struct file_view file = {0};
    REQUIRE(jbp_writer_finish(writer) == 0 && file_view_open(fd, &file));
    if (conversion->is_unpacked)
        add_seed(conversion->next, unpacked(cursor_over(file.data, file.size)));
    else
        conversion->next->add(conversion->next, file.data, file.size);
}

static void seed_file(struct seeds *seeds)
{
    struct conversion conversion = {{convert}, .next = seeds};
    convert(&conversion.seeds, NULL, 0);
}

static void seed_columns(struct seeds *seeds)
{
    struct conversion conversion = {{convert}, seeds, .is_unpacked = true};
    convert(&conversion.seeds, NULL, 0);
    conversion.format = &calls_format;
    calls_target.parsers[0].make_seeds(&conversion.seeds);
    conversion.format = &journal_format;
    announced_target.parsers[announced_target.parser_count - 1].make_seeds(&conversion.seeds);
}

TARGET(jbp, {".jbp columns", read_columns, seed_columns}, {".jbp files", read_file, seed_file});
