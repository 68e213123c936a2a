/* What is recovered from a damaged jitdump, whole or while it grows. */
#include "code_fixture.h"
#include "unit.h"

#include "formats/jitdump.h"

#include <stdio.h>

static const struct source_line two_lines[] = {{0, 1, "a.js"}, {4, 2, "lib/b.js"}};

static void feed_live(struct follower *follower, const struct dump *dump, bool is_last)
{
    follower_feed(follower, (struct code_chunk){dump->bytes.items, dump->bytes.count, is_last,
                                                DUMP_START_NS, dump->time, 0});
}

TEST(a_wrong_size_on_any_record_loses_nothing_and_holds_nothing_back)
{
    const int64_t errors[] = {-41, -12, -1, 16, 100, 1 << 20, 1U << 31};
    for (size_t i = 0; i < 3 * COUNT_OF(errors); i++) {
        DUMP(dump);
        dump_load(&dump, "a", CODE_BASE, 8);
        size_t starts[4];
        starts[0] = dump_lines(&dump, CODE_BASE + 64, two_lines, 2);
        starts[1] = dump_unwind(&dump, 50, false);
        starts[2] = dump_load(&dump, "b", CODE_BASE + 64, 50);
        starts[3] = dump_load(&dump, "c", CODE_BASE + 128, 8);
        size_t bad = starts[i % 3], size = starts[i % 3 + 1] - bad;
        dump_patch_u32(&dump, bad + 4, size + errors[i / 3]);

        COLLECTOR(seen);
        FOLLOWER(follower, jitdump_stream_new, &seen);
        feed_live(&follower, &dump, false);
        assert_load_names(&seen, "a,b,c");
        const struct code_load_event *load = load_at(&seen, 1);
        assert_true(load->bytes && load->line_count == 2 && load->unwind_table.eh_frame);
        assert_only_note(&seen, NOTE_WARNING, "offset %zu declares", bad);
        assert_int_equal(collector_count(&seen, EVENT_CODE_LOST), 0);
    }
}

TEST(records_after_a_torn_load_are_not_held_back)
{
    DUMP(dump);
    dump_load(&dump, "torn", CODE_BASE, 65536);
    dump.bytes.count = 500;
    dump_load(&dump, "a", CODE_BASE + 65536, 8);
    COLLECTOR(seen);
    FOLLOWER(follower, jitdump_stream_new, &seen);
    feed_live(&follower, &dump, false);
    assert_load_names(&seen, "torn,a");
    assert_null(load_at(&seen, 0)->bytes);
    assert_only_note(&seen, NOTE_WARNING, "offset 40 declares 65597 bytes but has 460");
}

TEST(a_load_torn_by_the_end_counts_only_when_followed_live)
{
    DUMP(dump);
    dump_load(&dump, "a", CODE_BASE, 8);
    size_t torn = dump_load(&dump, "torn", CODE_BASE + 64, 40), whole_size = dump.bytes.count;
    for (dump.bytes.count = torn + 1; dump.bytes.count < whole_size; dump.bytes.count++) {
        COLLECTOR(bare);
        dump_read(&dump, &bare);
        assert_load_names(&bare, "a");
        assert_only_note(&bare, NOTE_WARNING, "offset %zu is cut short", torn);

        COLLECTOR(live);
        FOLLOWER(follower, jitdump_stream_new, &live);
        feed_live(&follower, &dump, false);
        assert_load_names(&live, "a");
        feed_live(&follower, &dump, true);
        bool has_name = dump.bytes.count >= torn + DUMP_LOAD_SIZE + sizeof "torn";
        assert_load_names(&live, has_name ? "a,torn" : "a");
        assert_true(!has_name || (load_at(&live, 1)->size == 40 && !load_at(&live, 1)->bytes));
        assert_int_equal(collector_count(&live, EVENT_NOTE), 0);
    }
}

TEST(code_is_reported_lost_only_if_the_indexes_show_a_gap)
{
    for (uint64_t missing = 0; missing <= 1; missing++) {
        DUMP(dump);
        dump_load(&dump, "a", CODE_BASE, 8);
        dump_lines(&dump, CODE_BASE + 64, two_lines, 2);
        size_t junk = dump.bytes.count;
        dump_fill(&dump, 0xee, 100);
        dump.index += missing;
        dump_load(&dump, "b", CODE_BASE + 64, 8);
        COLLECTOR(seen);
        feed_in_chunks(jitdump_stream_new, dump.bytes.items, dump.bytes.count, 0, 0, &seen);
        assert_load_names(&seen, "a,b");
        assert_int_equal(load_at(&seen, 1)->line_count, 0);
        AUTO(free) char *warning = xformat("offset %zu is unreadable; skipped 100 bytes", junk);
        assert_int_equal(collector_count_notes(&seen, NOTE_WARNING, warning), 1);
        assert_int_equal(collector_count_notes(&seen, NOTE_WARNING, "go unnamed"), missing);
        assert_int_equal(collector_count(&seen, EVENT_CODE_LOST), missing);
        if (missing)
            assert_int_equal(collector_get(&seen, EVENT_CODE_LOST, 0)->lost_process,
                             STREAM_PROCESS);
    }
}

TEST(a_record_inside_sound_code_is_only_code)
{
    DUMP(dump);
    size_t outer = dump_load(&dump, "outer", CODE_BASE, 0);
    size_t inner = dump_load(&dump, "inner", CODE_BASE + 64, 8);
    dump_patch_u64(&dump, outer + 40, dump.bytes.count - inner);
    dump_end(&dump, outer);
    for (size_t max_chunk = 0; max_chunk < 100; max_chunk++) {
        COLLECTOR(seen);
        feed_in_chunks(jitdump_stream_new, dump.bytes.items, dump.bytes.count, max_chunk, 1, &seen);
        assert_load_names(&seen, "outer");
        assert_int_equal(seen.events.count, 1);
    }
}

TEST(warnings_are_capped_and_then_counted)
{
    DUMP(dump);
    for (int i = 0; i < 500; i++) {
        dump_load(&dump, "a", CODE_BASE, 8);
        dump_fill(&dump, 0xee, 30);
    }
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_int_equal(collector_count(&seen, EVENT_CODE_LOAD), 500);
    assert_int_equal(collector_count(&seen, EVENT_NOTE), 11);
    assert_int_equal(collector_count_notes(&seen, NOTE_WARNING, "500 places"), 1);
}

TEST(a_file_with_damage_and_no_code_is_an_error_with_the_offset)
{
    DUMP(dump);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    dump_fill(&dump, 0, 100);
    const size_t sizes[] = {20, dump.bytes.count};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct source_file file = {"file", dump.bytes.items, sizes[i]};
        AUTO(error_free) struct error *error = jitdump_format.read(&file, &seen.sink);
        assert_non_null(error);
        assert_non_null(strstr(error->what, i ? "offset 40 " : "offset 0 "));
    }
}

enum { LOADS = 40, SLOT = 256, ROUNDS = 1500 };

/* Load i is named "fI" and lies in slot i. Its records fill the bytes from start to end. */
struct group {
    size_t start, end, code_size;
};

static struct dump random_dump(uint64_t *seed, struct group *groups)
{
    struct dump dump = dump_new(random_below(seed, 4) == 0);
    for (size_t i = 0; i < LOADS; i++) {
        uint64_t address = CODE_BASE + i * SLOT;
        groups[i] = (struct group){dump.bytes.count, 0, 8 + random_below(seed, SLOT - 8)};
        if (random_below(seed, 2))
            dump_lines(&dump, address, two_lines, 2);
        if (random_below(seed, 2))
            dump_unwind(&dump, groups[i].code_size, false);
        char name[16];
        snprintf(name, sizeof name, "f%zu", i);
        dump_load(&dump, name, address, groups[i].code_size);
        groups[i].end = dump.bytes.count;
    }
    return dump;
}

enum damage { TRUNCATE, DELETE, INSERT, OVERWRITE, ZERO, DAMAGE_KINDS };

/* Returns where the bytes that were left alone resume. */
static size_t do_damage(struct dump *dump, enum damage kind, size_t at, uint64_t *seed)
{
    size_t tail = dump->bytes.count - at;
    size_t limit = random_below(seed, 2) ? 8 : 600;
    size_t size = 1 + random_below(seed, MIN(tail, limit));
    VEC_RESERVE(dump->bytes, size);
    uint8_t *bytes = dump->bytes.items + at;
    if (kind == TRUNCATE || kind == DELETE) {
        size = kind == TRUNCATE ? tail : size;
        memmove(bytes, bytes + size, tail - size);
        dump->bytes.count -= size;
        return at + size;
    }
    if (kind == INSERT) {
        memmove(bytes + size, bytes, tail);
        dump->bytes.count += size;
    }
    for (size_t i = 0; i < size; i++)
        bytes[i] = kind == ZERO ? 0 : random_below(seed, 256);
    return kind == INSERT ? at : at + size;
}

static bool is_load_of(const struct code_load_event *load, const struct group *groups, size_t i)
{
    char name[16];
    snprintf(name, sizeof name, "f%zu", i);
    return load->address == CODE_BASE + i * SLOT && load->size == groups[i].code_size &&
           strcmp(load->name, name) == 0;
}

/* Every untouched load is there, in order, and between them no more than were touched. */
static bool keeps_untouched_loads(const struct collector *seen, const struct group *groups,
                                  size_t from, size_t to)
{
    size_t before = 0, after = 0, count = collector_count(seen, EVENT_CODE_LOAD);
    for (size_t i = 0; i < LOADS; i++) {
        before += groups[i].end <= from;
        after += groups[i].start >= to;
    }
    bool is_right = before + after <= count && count <= LOADS;
    for (size_t i = 0; is_right && i < before; i++)
        is_right = is_load_of(load_at(seen, i), groups, i);
    for (size_t i = 1; is_right && i <= after; i++)
        is_right = is_load_of(load_at(seen, count - i), groups, LOADS - i);
    return is_right;
}

TEST(random_damage_costs_only_the_loads_that_it_touches_however_the_file_is_fed)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round << 32;
        struct group groups[LOADS];
        AUTO(vec) struct dump dump = random_dump(&seed, groups);
        /* Every seventh round hits the header or the first records, on which the search relies. */
        size_t from = 8 + random_below(&seed, round % 7 ? dump.bytes.count - 8 : 100);
        size_t to = do_damage(&dump, round % DAMAGE_KINDS, from, &seed);
        const size_t max_chunks[] = {0, 50, 2000};
        for (size_t i = 0; i < COUNT_OF(max_chunks); i++) {
            COLLECTOR(seen);
            feed_in_chunks(jitdump_stream_new, dump.bytes.items, dump.bytes.count, max_chunks[i],
                           seed, &seen);
            if (!keeps_untouched_loads(&seen, groups, from, to))
                fail_msg("round %d, chunks of %zu, damage from %zu to %zu", (int)round,
                         max_chunks[i], from, to);
        }
    }
}

TEST(a_live_load_is_emitted_as_soon_as_its_last_byte_arrives)
{
    uint64_t seed = 1;
    struct group groups[LOADS];
    AUTO(vec) struct dump dump = random_dump(&seed, groups);
    COLLECTOR(seen);
    FOLLOWER(follower, jitdump_stream_new, &seen);
    size_t whole = 0;
    for (dump.bytes.count = 0; whole < LOADS; dump.bytes.count++) {
        feed_live(&follower, &dump, false);
        whole += dump.bytes.count == groups[whole].end;
        assert_int_equal(seen.events.count, whole);
        assert_in_range(dump.bytes.count - follower.consumed, 0, 2 * SLOT);
    }
}

TEST_MAIN(
    cmocka_unit_test(a_wrong_size_on_any_record_loses_nothing_and_holds_nothing_back),
    cmocka_unit_test(records_after_a_torn_load_are_not_held_back),
    cmocka_unit_test(a_load_torn_by_the_end_counts_only_when_followed_live),
    cmocka_unit_test(code_is_reported_lost_only_if_the_indexes_show_a_gap),
    cmocka_unit_test(a_record_inside_sound_code_is_only_code),
    cmocka_unit_test(warnings_are_capped_and_then_counted),
    cmocka_unit_test(a_file_with_damage_and_no_code_is_an_error_with_the_offset),
    cmocka_unit_test(random_damage_costs_only_the_loads_that_it_touches_however_the_file_is_fed),
    cmocka_unit_test(a_live_load_is_emitted_as_soon_as_its_last_byte_arrives))
