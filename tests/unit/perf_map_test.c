#include "code_fixture.h"
#include "unit.h"

#include "formats/perf_map.h"

/* Takes a literal, which may hold NULs. */
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

/* Also checks that the way the text is split makes no difference. */
static void read_map(const uint8_t *data, size_t size, struct collector *seen)
{
    assert_true(perf_map_format.recognises(data, size));
    feed_in_chunks(perf_map_stream_new, data, size, 0, 0, seen);
    for (size_t seed = 1; seed < 20; seed++) {
        COLLECTOR(chunked);
        feed_in_chunks(perf_map_stream_new, data, size, 1 + size / seed / seed, seed, &chunked);
        assert_same_events(seen, &chunked);
    }
}

TEST(number_styles_mix_and_names_keep_their_spaces_and_bytes)
{
    COLLECTOR(seen);
    read_map(BYTES("0x00007f0000001000 0x0000000000000040 int a.b(int, long)\n"
                   "7F0000002000 1A  caf\xe9  #1\n"
                   " 0X7f0000003000\t\t0 z \n"),
             &seen);
    assert_load_names(&seen, "int a.b(int, long),caf\xe9  #1,z");
    const uint64_t sizes[] = {0x40, 0x1a, 0};
    assert_int_equal(seen.events.count, COUNT_OF(sizes));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct code_load_event *load = load_at(&seen, i);
        assert_int_equal(load->address, 0x7f0000001000 + i * 0x1000);
        assert_true(load->size == sizes[i] && load->is_undated && load->process == STREAM_PROCESS);
    }
}

TEST(line_ends_marks_comments_and_holes_change_nothing)
{
    COLLECTOR(seen);
    read_map(BYTES("\xef\xbb\xbf"
                   "7f1000 10 a\r\n\r\n  \n# a comment\n7f2000 10 b\r\0\0\0\0"
                   "7f3000 10 c"),
             &seen);
    assert_load_names(&seen, "a,b,c");
    assert_int_equal(seen.events.count, 3);
}

TEST(rejected_lines_are_counted_in_one_warning)
{
    COLLECTOR(seen);
    read_map(BYTES("7f1000 10 a\r\n\r\n7f2000 10 b\n7g0000 10 bad digit\n7f3000 10\n7f3000 10 c\n"
                   "1ffffffffffffffff 1 too wide\nfffffffffffffffe 10 wraps\n0x 10 no digits\n"),
             &seen);
    assert_load_names(&seen, "a,b,c");
    assert_only_note(&seen, NOTE_WARNING, "skipped 5 lines; line 4,");
}

TEST(a_title_is_skipped_and_named)
{
    COLLECTOR(seen);
    read_map(BYTES("JIT symbols\nfrom Tuesday\nSTART SIZE NAME\n7f1000 10 a\n"), &seen);
    assert_load_names(&seen, "a");
    assert_only_note(&seen, NOTE_WARNING, "skipped 3 lines; line 1,");
}

TEST(a_line_past_the_limit_is_skipped_without_being_held)
{
    AUTO(free) char *text = xformat("7f1000 10 a\n7f2000 10 %*s\n7f3000 10 b\n", 3 << 19, "long");
    COLLECTOR(seen);
    FOLLOWER(follower, perf_map_stream_new, &seen);
    struct code_chunk file = {.data = (const uint8_t *)text, .size = 5 << 18};
    follower_feed(&follower, file);
    assert_int_equal(follower.consumed, file.size);
    follower_feed(&follower, (struct code_chunk){file.data, strlen(text), .is_last = true});
    assert_load_names(&seen, "a,b");
    assert_only_note(&seen, NOTE_WARNING, "line 2 is longer than");
}

TEST(a_live_line_waits_for_its_end_and_is_dated_by_its_arrival)
{
    const uint8_t *text = (const uint8_t *)"7f1000 10 a\n7f2000 10 bb\n7f3000 10 c\n";
    COLLECTOR(seen);
    FOLLOWER(follower, perf_map_stream_new, &seen);
    follower_feed(&follower, (struct code_chunk){text, 23, false, 100, 200, 0});
    assert_load_names(&seen, "a");
    follower_feed(&follower, (struct code_chunk){text, 37, false, 200, 300, 0});
    assert_load_names(&seen, "a,bb,c");
    const uint64_t times[][2] = {{100, 200}, {100, 300}, {100, 300}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_int_equal(seen.events.items[i].load.earliest_ns, times[i][0]);
        assert_int_equal(seen.events.items[i].time_ns, times[i][1]);
    }
}

TEST(the_pid_comes_from_the_file_name)
{
    const char *paths[] = {"/tmp/perf-812.map", "PERF-812.MAP.zst", "perf-9.map/symbols.txt"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        COLLECTOR(seen);
        struct source_file file = {paths[i], BYTES("7f1000 10 a\n")};
        assert_null(perf_map_format.read(&file, &seen.sink));
        const struct event *first = &seen.events.items[0];
        assert_int_equal(first->kind, EVENT_PROCESS);
        assert_int_equal(first->process.pid, i < 2 ? 812 : 0);
        assert_int_equal(load_at(&seen, 0)->process, first->process.id);
    }
}

TEST(other_text_is_not_taken_for_a_map)
{
    const char *texts[] = {
        "\n\n# nothing\n",
        "hello world\n",
        "a bad face\n",
        "1 2 buckle my shoe\n3 4 shut the door\n",
        "main;hot 12\nmain;cold 1\n",
        "0000000000004010 B __bss_start\n0000000000004000 D __data_start\n",
        "Notes\n2024 10 October\nwas\na long\nand wet\nmonth\n",
        "55d0c0a00000-55d0c0a21000 r-xp 00000000 08:01 42 /bin/cat\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (perf_map_format.recognises((const uint8_t *)texts[i], strlen(texts[i])))
            fail_msg("took for a map: %s", texts[i]);
}

TEST(random_text_gives_the_same_events_however_it_is_split)
{
    static const char alphabet[] = "1111aaFx0    \t\n\r#g";
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round << 32;
        uint8_t text[300];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = alphabet[random_below(&seed, sizeof alphabet)];
        COLLECTOR(whole);
        COLLECTOR(chunked);
        feed_in_chunks(perf_map_stream_new, text, sizeof text, 0, 0, &whole);
        feed_in_chunks(perf_map_stream_new, text, sizeof text, 1 + round % 20, seed, &chunked);
        assert_same_events(&whole, &chunked);
    }
}

TEST_MAIN(cmocka_unit_test(number_styles_mix_and_names_keep_their_spaces_and_bytes),
          cmocka_unit_test(line_ends_marks_comments_and_holes_change_nothing),
          cmocka_unit_test(rejected_lines_are_counted_in_one_warning),
          cmocka_unit_test(a_title_is_skipped_and_named),
          cmocka_unit_test(a_line_past_the_limit_is_skipped_without_being_held),
          cmocka_unit_test(a_live_line_waits_for_its_end_and_is_dated_by_its_arrival),
          cmocka_unit_test(the_pid_comes_from_the_file_name),
          cmocka_unit_test(other_text_is_not_taken_for_a_map),
          cmocka_unit_test(random_text_gives_the_same_events_however_it_is_split))
