/* The files in which a JIT announces its code: read whole, followed as they grow, and checked. */
#include "formats/code_stream.h"
#include "formats/jitdump.h"
#include "formats/journal.h"
#include "formats/perf_map.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "report/check/check.h"

#include <elf.h>

/* Variants that make no output of a profile. */
enum { FIRST_FOLLOWED = 0x28, FIRST_CHECKED = 0x34, WAYS = 0x3f };

struct kind {
    const struct source_format *format;
    const char *path;
    __typeof__(jitdump_stream_new) *stream_new;
    void (*check)(const struct source_file *file, struct faults *faults);
};

static bool follow(const struct kind *kind, struct input input)
{
    struct profile_builder *builder = profile_builder_new();
    struct code_stream *stream = kind->stream_new(kind->path, 0, profile_builder_sink(builder));
    size_t step = 1 + input.size / (3 + input.variant / 16);
    for (size_t start = 0, end = 0; end < input.size;) {
        end = MIN(end + step, input.size);
        AUTO(free) uint8_t *copy = xmemdup(input.data + start, end - start);
        struct code_chunk chunk = {copy, end - start, end == input.size, end, end + step, 0};
        size_t used = stream->feed(stream, &chunk);
        REQUIRE(used <= chunk.size);
        start += used;
    }
    stream->free(stream);
    return use_builder(builder, input.variant);
}

static bool check(const struct kind *kind, struct input input)
{
    CLEANUP(faults_free)
    struct faults faults = {
        .place_limit = 3, .format = kind->format->name, .is_map = kind->format == &perf_map_format};
    kind->check(&(struct source_file){kind->path, input.data, input.size}, &faults);
    struct terminal out = discarding_terminal(input.variant);
    check_print_text(kind->path, &faults, &out);
    check_print_json(kind->path, &faults, out.stream);
    return true;
}

static bool read_kind(const struct kind *kind, struct input input)
{
    if ((input.variant & WAYS) >= FIRST_CHECKED && kind->check)
        return check(kind, input);
    if ((input.variant & WAYS) >= FIRST_FOLLOWED)
        return follow(kind, input);
    return use_source(kind->format, kind->path, input);
}

static bool read_jitdump(struct input input)
{
    return read_kind(
        &(struct kind){&jitdump_format, "jit-100.dump", jitdump_stream_new, check_dump}, input);
}

static bool read_map(struct input input)
{
    return read_kind(
        &(struct kind){&perf_map_format, "perf-100.map", perf_map_stream_new, check_map}, input);
}

static bool read_journal(struct input input)
{
    return read_kind(&(struct kind){&journal_format, "x.journal", journal_stream_new, NULL}, input);
}

static void seed_jitdumps(struct seeds *seeds)
{
    add_data_seeds(seeds, ".jitdump", 6000);
}

static void seed_maps(struct seeds *seeds)
{
    add_data_seeds(seeds, ".map", 1000);
}

static void put_record(byte_list *file, struct jbi_journal_record record, const byte_list *details)
{
    size_t code_size = record.has_bytes ? record.size : 0;
    record.time_ns = 1000 * file->count;
    record.description_size = (uint32_t)details->count;
    record.record_size = (uint32_t)roundup(sizeof record + details->count + code_size, 8);
    put(file, &record, sizeof record);
    put(file, details->items, details->count);
    put(file, seed_code, code_size);
    pad(file, 8);
}

static void seed_journal(struct seeds *seeds)
{
    static const char texts[] = "hot\0a.js\0optimized\0wrong map";
    byte_list file = {0}, none = {0};
    AUTO(vec) byte_list description = {0};
    put_description(&description);
    PUT(&file, struct jbi_journal_header,
        {JBI_JOURNAL_MAGIC, JBI_JOURNAL_VERSION, EM_X86_64, .pid = SEED_PID});
    struct jbi_journal_record record = {
        .kind = JB_EVENT_LOAD, .has_bytes = 1, .id = 1, SEED_CODE, SEED_CODE_BYTES};
    put_record(&file, record, &description);
    record.kind = JB_EVENT_PATCH;
    put_record(&file, record, &none);
    record.kind = JB_EVENT_JIT;
    record.has_bytes = 0;
    for (uint32_t kind = JB_JIT_COMPILED; kind <= JB_JIT_EXECUTED; kind++) {
        AUTO(vec) byte_list details = {0};
        PUT(&details, struct jbi_journal_jit, {kind, kind % 4, 3, 16, 2, 9, SEED_CODE, 1, 2, 3, 4});
        put(&details, texts, sizeof texts);
        put_record(&file, record, &details);
    }
    record.kind = JB_EVENT_MOVE;
    record.old_start = record.start;
    record.start += SEED_CODE_BYTES;
    put_record(&file, record, &none);
    record.kind = JB_EVENT_UNLOAD;
    put_record(&file, record, &none);
    ((struct jbi_journal_header *)file.items)->end = file.count;
    add_seed(seeds, file);
}

TARGET(announced, {"jitdumps", read_jitdump, seed_jitdumps}, {"perf maps", read_map, seed_maps},
       {"journals", read_journal, seed_journal});
