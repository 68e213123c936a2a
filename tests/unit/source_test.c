/* Files as real runtimes wrote them, and files that cannot be read. */
#include "code_fixture.h"
#include "elf_fixture.h"

#include "base/file.h"
#include "base/span.h"
#include "base/u64map.h"

#include <zstd.h>

#define DATA(name) TESTS_SOURCE_DIR "/data/" name

struct counts {
    size_t loads, code_bytes, addresses, line_tables, lines, unwind_tables;
};

struct sample {
    const char *name;
    struct counts counts;
    const char *warning; /* Part of the only note. */
};

/* Not counted: the entry that ends each of Erlang's line tables, which covers no code, and the
 * tables of V8's baseline code. */
static const struct sample own_samples[] = {
    {"cpython.jitdump", .counts = {17, 136, 17, 0, 0, 17}},
    {"dotnet.jitdump", .counts = {2499, 110596, 2499, 0, 0, 0}},
    {"dotnet-default.jitdump", {1, 272, 1, 0, 0, 0}, .warning = "offset 427 is cut short"},
    {"erlang-excerpt.jitdump", .counts = {21, 3176, 21, 7, 21, 0}},
    {"julia.jitdump", .counts = {28, 5335, 28, 14, 300, 0}},
    {"lli-mcjit.jitdump", .counts = {5, 777, 5, 5, 109, 0}},
    {"node20-excerpt.jitdump", .counts = {21, 18152, 21, 0, 0, 0}},
    {"node26-excerpt.jitdump", {25, 17552, 25, 6, 286, 1}, .warning = "offset 12640 declares 3568"},
    {"php.jitdump", .counts = {47, 4541, 47, 0, 0, 0}},
    {"dotnet.map", .counts = {2175, 54303, 2175, 0, 0, 0}},
    {"java.map", .counts = {301, 973912, 301, 0, 0, 0}},
    {"moarvm.map", .counts = {112, 474632, 112, 0, 0, 0}},
    {"php.map", .counts = {47, 4541, 47, 0, 0, 0}},
    {"ruby-yjit.map", .counts = {164, 6304, 145, 0, 0, 0}},
};

static const struct sample outside_samples[] = {
    {"samples/erlang-cut.jitdump", .counts = {2020, 420208, 2020, 7, 21, 0}},
    {"samples/node20.jitdump", .counts = {2487, 1828252, 2487, 4, 94, 4}},
    {"samples/node20-churn.jitdump", .counts = {5425, 4131216, 3934, 716, 15032, 716}},
    {"samples/node26-badsize.jitdump", {2943, 2537796, 2943, 17, 665, 5}, .warning = "2962573"},
    {"samples/node20-churn.map", .counts = {7928, 4237545, 6378, 0, 0, 0}},
    {"public/ddprof/jit-simple-julia.dump", .counts = {13, 1472, 13, 8, 38, 0}},
    {"public/ddprof/jit-dotnet-partial.dump", {8424, 2091722, 8424, 0, 0, 0}, .warning = "3312800"},
    {"public/ddprof/perf-1.map", {2, 0x1b0 + 0x137, 2, 0, 0, 0}, .warning = "skipped 3 lines"},
    {"public/ddprof/perf-8.map", .counts = {33206, 6111452, 33190, 0, 0, 0}},
};

static void assert_counts(const struct collector *seen, const struct sample *sample)
{
    struct counts got = {0};
    CLEANUP(u64map_free) struct u64map addresses = {0};
    VEC_FOR (event, seen->events) {
        if (event->kind != EVENT_CODE_LOAD)
            continue;
        got.loads++;
        got.code_bytes += event->load.size;
        got.line_tables += event->load.line_count != 0;
        got.lines += event->load.line_count;
        got.unwind_tables += event->load.unwind_table.eh_frame != NULL;
        *u64map_slot(&addresses, event->load.address) = 1;
    }
    got.addresses = addresses.count;
    if (memcmp(&got, &sample->counts, sizeof got))
        fail_msg("%s gave {%zu, %zu, %zu, %zu, %zu, %zu}", sample->name, got.loads, got.code_bytes,
                 got.addresses, got.line_tables, got.lines, got.unwind_tables);
    if (sample->warning)
        assert_only_note(seen, NOTE_WARNING, "%s", sample->warning);
    else
        assert_int_equal(collector_count(seen, EVENT_NOTE), 0);
}

static void check_sample(const char *directory, const struct sample *sample)
{
    AUTO(free) char *path = xformat("%s/%s.zst", directory, sample->name);
    bool is_map = ends_with(sample->name, ".map");
    COLLECTOR(seen);
    const char *format = NULL;
    assert_null(source_read(path, &seen.sink, &format));
    assert_string_equal(format, is_map ? "perf map" : "jitdump");
    assert_int_equal(seen.events.items[0].kind, EVENT_PROCESS);
    assert_counts(&seen, sample);

    const size_t capacity = 8 << 20, max_chunks[] = {40, 5000};
    CLEANUP(file_contents_close) struct file_contents file;
    assert_null(file_contents_open(path, &file));
    AUTO(free) uint8_t *data = xmalloc(capacity);
    size_t size = ZSTD_decompress(data, capacity, file.data, file.size);
    assert_false(ZSTD_isError(size));
    stream_new_fn *stream_new = is_map ? perf_map_stream_new : jitdump_stream_new;
    COLLECTOR(whole);
    feed_in_chunks(stream_new, data, size, 0, 0, &whole);
    assert_counts(&whole, sample);
    for (size_t i = 0; i < COUNT_OF(max_chunks); i++) {
        COLLECTOR(chunked);
        feed_in_chunks(stream_new, data, size, max_chunks[i], i, &chunked);
        assert_same_events(&whole, &chunked);
    }
}

/* The message and the next step must each contain the text given. */
static void assert_refused(const char *path, const char *cause, const char *next_step)
{
    COLLECTOR(seen);
    AUTO(error_free) struct error *error = source_read(path, &seen.sink, NULL);
    assert_non_null(error);
    AUTO(free) char *message = error_message(error);
    if (!strstr(message, cause) || !strstr(message, path))
        fail_msg("wanted '%s', got '%s'", cause, message);
    assert_true(!next_step || strstr(error_next_step(error), next_step));
    assert_int_equal(collector_count(&seen, EVENT_CODE_LOAD), 0);
}

TEST(real_files_give_their_counts_whole_and_in_chunks)
{
    for (size_t i = 0; i < COUNT_OF(own_samples); i++)
        check_sample(DATA(""), &own_samples[i]);
}

static const char *outside_directory(void)
{
    const char *directory = getenv("JITBEACON_SHARED");
    directory = directory ? directory : TESTS_SOURCE_DIR "/../../shared";
    if (access(directory, R_OK) != 0) {
        print_message("skipped: no %s; set JITBEACON_SHARED\n", directory);
        skip();
    }
    return directory;
}

TEST(large_and_foreign_files_give_their_counts)
{
    const char *directory = outside_directory();
    for (size_t i = 0; i < COUNT_OF(outside_samples); i++)
        check_sample(directory, &outside_samples[i]);

    AUTO(free) char *ruined = xformat("%s/public/ddprof/jit-julia-partial.dump.zst", directory);
    assert_refused(ruined, "offset 40 ", "binary");

    AUTO(free) char *julia = xformat("%s/public/ddprof/jit-simple-julia.dump.zst", directory);
    COLLECTOR(seen);
    assert_null(source_read(julia, &seen.sink, NULL));
    const char *name = "";
    VEC_FOR (event, seen.events)
        if (event->kind == EVENT_CODE_LOAD &&
            0x7bea23b00390 - event->load.address < event->load.size)
            name = event->load.name;
    assert_string_equal(name, "julia_b_11");
}

TEST(real_line_tables_start_where_their_code_does)
{
    static const struct {
        const char *path;
        size_t load;
        uint32_t first_line, second_offset;
    } tables[] = {
        {DATA("lli-mcjit.jitdump.zst"), 0, 11, 2},
        {DATA("julia.jitdump.zst"), 0, 354, 53},
        {DATA("erlang-excerpt.jitdump.zst"), 3, 10, 45},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        COLLECTOR(seen);
        assert_null(source_read(tables[i].path, &seen.sink, NULL));
        const struct code_load_event *load = load_at(&seen, tables[i].load);
        assert_true(load->line_count >= 2 && load->lines[0].offset == 0);
        assert_int_equal(load->lines[0].line, tables[i].first_line);
        assert_int_equal(load->lines[1].offset, tables[i].second_offset);
    }
}

/* Writes `copies` zstd frames of the data, less the last `missing` bytes. */
static char *write_compressed(const char *directory, const void *data, size_t size, size_t copies,
                              size_t missing)
{
    AUTO(free) uint8_t *frame = xmalloc(ZSTD_compressBound(size));
    size_t frame_size = ZSTD_compress(frame, ZSTD_compressBound(size), data, size, 1);
    char *path = xformat("%s/input", directory);
    FILE *file = fopen(path, "w");
    for (size_t i = 1; i <= copies; i++)
        fwrite(frame, frame_size - (i == copies ? missing : 0), 1, file);
    assert_int_equal(fclose(file), 0);
    return path;
}

TEST(what_cannot_be_read_gets_one_clear_error)
{
    assert_refused(DATA("absent"), "No such file", NULL);
    assert_refused(DATA(""), "Is a directory", "name a file");
    assert_refused("/dev/null", "is empty", NULL);
    assert_refused(DATA("README.md"), "not a kind of file", "jbp, jitdump, journal");

    AUTO(scratch_free) char *directory = scratch_new();
    AUTO(free) char *text = write_compressed(directory, "some text", 9, 1, 0);
    assert_refused(text, "not a kind of file", "perf map");
    AUTO(free) char *cut = write_compressed(directory, "7f1000 10 a\n", 12, 1, 15);
    assert_refused(cut, "cut short", NULL);
}

TEST(a_cut_compressed_file_gives_what_came_before)
{
    DUMP(dump);
    for (int i = 0; i < 10000; i++)
        dump_load(&dump, "a", CODE_BASE, 16);
    AUTO(scratch_free) char *directory = scratch_new();
    AUTO(free) char *path = write_compressed(directory, dump.bytes.items, dump.bytes.count, 1, 9);
    COLLECTOR(seen);
    assert_null(source_read(path, &seen.sink, NULL));
    assert_in_range(collector_count(&seen, EVENT_CODE_LOAD), 8000, 9999);
    assert_int_equal(collector_count_notes(&seen, NOTE_WARNING, "decompress past offset"), 1);
}

TEST(expansion_stops_at_the_limit)
{
    static const char line[16] = "7f001000 40 abc\n"; /* Or it would be refused by its start. */
    AUTO(free) uint8_t *map = xmalloc(1 << 20);
    for (size_t at = 0; at < 1 << 20; at += sizeof line)
        memcpy(map + at, line, sizeof line);
    AUTO(scratch_free) char *directory = scratch_new();
    AUTO(free) char *path = write_compressed(directory, map, 1 << 20, 1000, 0);
    assert_refused(path, "more than 256 MiB", "zstd -d");
}

TEST_MAIN(cmocka_unit_test(real_files_give_their_counts_whole_and_in_chunks),
          cmocka_unit_test(large_and_foreign_files_give_their_counts),
          cmocka_unit_test(real_line_tables_start_where_their_code_does),
          cmocka_unit_test(what_cannot_be_read_gets_one_clear_error),
          cmocka_unit_test(a_cut_compressed_file_gives_what_came_before),
          cmocka_unit_test(expansion_stops_at_the_limit))
