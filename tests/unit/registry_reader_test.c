/* Reading a registry that may hold anything, and joining it with the journal that follows. */
#include "unit.h"

#include "base/clock.h"
#include "model/builder.h"
#include "record/announced/library_code.h"

enum { ENTRY_COUNT = 4, CODE_BYTES = 16, BLOCK_WORDS = 4 };

/* Its addresses are offsets in itself. */
struct host {
    struct target_memory memory;
    struct jbi_registry header;
    struct jbi_entry entries[ENTRY_COUNT];
    uint32_t blocks[ENTRY_COUNT][BLOCK_WORDS];
    bool reuses_first_entry; /* While the descriptions are being read. */
};

static uint64_t address_of(uint32_t index)
{
    return 0x1000 + (uint64_t)index * CODE_BYTES;
}

static void put_entry(struct host *host, uint32_t index, uint32_t generation, char name)
{
    uint64_t block = offsetof(struct host, blocks) + index * sizeof host->blocks[0];
    host->entries[index] =
        (struct jbi_entry){address_of(index), 1 + index, UINT64_C(2) << JBI_CLASS_SHIFT | block,
                           CODE_BYTES, generation};
    memcpy(host->blocks[index], (uint32_t[]){12, 0, (uint32_t)name}, 12);
}

static size_t read_host(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
    struct host *host = (struct host *)memory;
    if (host->reuses_first_entry && address >= offsetof(struct host, blocks))
        put_entry(host, 0, 3, 'x');
    if (address >= sizeof *host)
        return 0;
    size = MIN(size, sizeof *host - address);
    memcpy(to, (const uint8_t *)host + address, size);
    return size;
}

static struct host host_of_four(void)
{
    struct host host = {.memory.read = read_host, .header.entries.count = ENTRY_COUNT};
    host.header.entries.chunks[0] = (uint8_t *)offsetof(struct host, entries);
    for (uint32_t index = 0; index < ENTRY_COUNT; index++)
        put_entry(&host, index, 1, (char)('a' + index));
    return host;
}

struct reading {
    struct profile_builder *builder;
    struct library_code code;
    size_t damaged;
};

static struct reading look_at(struct host *host)
{
    struct reading reading = {.builder = profile_builder_new()};
    reading.code.sink = profile_builder_sink(reading.builder);
    reading.damaged = library_code_look(&reading.code, &host->memory, &host->header, now_ns());
    return reading;
}

/* The names in order, in capitals if the code has ended. NULL accepts any. */
static void assert_code(struct reading *reading, const char *expected)
{
    library_code_free(&reading->code);
    AUTO(profile_close) struct profile *profile = profile_builder_finish(reading->builder);
    AUTO(free) char *names = xcalloc(profile->codes.count + 1, 1);
    for (uint32_t i = 0; i < profile->codes.count; i++)
        names[i] =
            (char)(profile->codes.items[i].name[0] ^ (profile_code_end_ns(profile, i) ? 32 : 0));
    if (expected)
        assert_string_equal(names, expected);
}

static void journal_load(struct reading *reading, uint32_t index, uint32_t generation,
                         uint64_t time_ns, const char *name)
{
    library_code_take(
        &reading->code,
        (struct event){EVENT_CODE_LOAD, time_ns,
                       .load = {0, address_of(index), CODE_BYTES, name,
                                .details = &(struct code_details){.tier = "", .file = ""}},
                       .library_id = jbi_code_id(index, generation)});
}

TEST(an_entry_that_is_reused_while_it_is_read_is_left_out)
{
    struct host host = host_of_four();
    host.reuses_first_entry = true;
    struct reading reading = look_at(&host);
    assert_int_equal(reading.damaged, 0);
    assert_code(&reading, "bcd");
}

TEST(entries_that_make_no_sense_are_counted_and_the_rest_kept)
{
    struct host host = host_of_four();
    host.entries[0].description |= UINT64_C(0xff) << JBI_CLASS_SHIFT;
    host.entries[1].description += 1 << 20;
    host.blocks[3][0] = 20;
    struct reading reading = look_at(&host);
    assert_int_equal(reading.damaged, 3);
    assert_code(&reading, "c");
}

TEST(any_bytes_give_no_more_code_than_there_are_entries)
{
    uint64_t seed = 1;
    size_t start = offsetof(struct host, header), end = offsetof(struct host, reuses_first_entry);
    for (int round = 0; round < 300; round++) {
        struct host host = host_of_four();
        for (int i = 0; i < 20; i++)
            ((uint8_t *)&host)[start + random_below(&seed, end - start)] =
                (uint8_t)random_below(&seed, 256);
        struct reading reading = look_at(&host);
        assert_true(reading.code.known.count <= host.header.entries.count);
        assert_code(&reading, NULL);
    }
}

TEST(a_second_look_gives_only_what_has_changed)
{
    struct host host = host_of_four();
    struct reading reading = look_at(&host);
    host.entries[1].generation++;
    put_entry(&host, 2, 3, 'e');
    library_code_look(&reading.code, &host.memory, &host.header, now_ns());
    assert_code(&reading, "aBCde");
}

TEST(after_the_last_look_only_a_program_that_never_freed_code_keeps_its_names)
{
    for (int has_freed = 0; has_freed <= 1; has_freed++) {
        struct host host = host_of_four();
        put_entry(&host, 2, has_freed ? 3 : 1, 'c');
        struct reading reading = look_at(&host);
        library_code_end_unwatched(&reading.code);
        assert_code(&reading, has_freed ? "ABCD" : "abcd");
    }
}

TEST(a_replay_adds_nothing_known_and_ends_what_it_lacks)
{
    struct host host = host_of_four();
    put_entry(&host, 0, 3, 'a');
    struct reading reading = look_at(&host);
    journal_load(&reading, 0, 1, 1, "older");
    journal_load(&reading, 0, 3, 1, "a");
    journal_load(&reading, 2, 1, 3, "c");
    journal_load(&reading, 3, 3, now_ns() + 1, "e");
    assert_code(&reading, "aBcDe");
}

TEST(inferred_frames_take_in_the_calls_that_are_inlined_in_them)
{
    struct profile_builder *builder = profile_builder_new();
    struct event_sink *sink = profile_builder_sink(builder);
    const struct code_details details = {
        "", "", .inlines = &(struct inlined_call){"inner", "", 0, 0, 7, NULL}, .inline_count = 1,
        .line_inlines = (const uint32_t[]){1}};
    EMIT(sink, EVENT_CODE_LOAD, 1,
         .load = {0, 0x1000, CODE_BYTES, "outer", .lines = &(struct source_line){0, 3, ""},
                  .line_count = 1, .details = &details});
    for (uint32_t parent = 0; parent < 4; parent++)
        EMIT(sink, EVENT_STACK, 0, .stack = {parent, .address = parent ? 0x1000 : 0});
    EMIT(sink, EVENT_SAMPLE, 2, .sample = {.stack = 4, .inferred_frames = 2});
    AUTO(profile_close) struct profile *profile = profile_builder_finish(builder);
    assert_int_equal(profile->stacks.items[profile->samples.items[0].stack].depth, 6);
    assert_int_equal(profile->inferred_frames.items[0], 4);
}

TEST_MAIN(
    cmocka_unit_test(an_entry_that_is_reused_while_it_is_read_is_left_out),
    cmocka_unit_test(entries_that_make_no_sense_are_counted_and_the_rest_kept),
    cmocka_unit_test(any_bytes_give_no_more_code_than_there_are_entries),
    cmocka_unit_test(a_second_look_gives_only_what_has_changed),
    cmocka_unit_test(after_the_last_look_only_a_program_that_never_freed_code_keeps_its_names),
    cmocka_unit_test(a_replay_adds_nothing_known_and_ends_what_it_lacks),
    cmocka_unit_test(inferred_frames_take_in_the_calls_that_are_inlined_in_them))
