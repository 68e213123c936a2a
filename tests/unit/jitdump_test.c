/* The dialects of undamaged jitdumps. */
#include "code_fixture.h"
#include "unit.h"

#include <elf.h>

static void assert_lines(const struct code_load_event *load, const char *wanted)
{
    AUTO(free) char *text = xstrdup("");
    for (size_t i = 0; i < load->line_count; i++) {
        AUTO(free) char *before = text;
        text = xformat("%s%s%u=%s:%u", before, i ? " " : "", load->lines[i].offset,
                       load->lines[i].file, load->lines[i].line);
    }
    assert_string_equal(text, wanted);
}

#define LINES(dump, address, ...)                                                                  \
    dump_lines(dump, address, (const struct source_line[]){__VA_ARGS__},                           \
               COUNT_OF(((const struct source_line[]){__VA_ARGS__})))

TEST(loads_lines_and_moves_are_read_in_both_byte_orders)
{
    for (int is_swapped = 0; is_swapped <= 1; is_swapped++) {
        AUTO(vec) struct dump dump = dump_new(is_swapped);
        LINES(&dump, CODE_BASE, {0, 3, "a.js"}, {8, 4, "b.js"});
        dump_load(&dump, "a b", CODE_BASE, 20);
        size_t move = dump_begin(&dump, 1);
        dump_u32(&dump, DUMP_PID);
        dump_u32(&dump, DUMP_PID);
        const uint64_t fields[] = {CODE_BASE + 64, CODE_BASE, CODE_BASE + 64, 20, 0};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            dump_u64(&dump, fields[i]);
        dump_end(&dump, move);
        COLLECTOR(seen);
        dump_read(&dump, &seen);

        assert_int_equal(seen.events.count, 3);
        const struct event *e = seen.events.items;
        assert_true(e[0].kind == EVENT_PROCESS && e[0].process.forked_from == NO_ID);
        assert_true(e[0].process.pid == DUMP_PID && e[0].process.machine == EM_X86_64);
        assert_load_names(&seen, "a b");
        assert_true(e[1].time_ns == DUMP_START_NS + 1000 && !e[1].load.is_undated);
        assert_true(e[1].load.address == CODE_BASE && e[1].load.size == 20);
        assert_memory_equal(e[1].load.bytes, "\x90\x91\x92", 3);
        assert_lines(&e[1].load, "0=a.js:3 8=b.js:4");
        assert_true(e[2].kind == EVENT_CODE_MOVE && e[2].time_ns == DUMP_START_NS + 2000);
        assert_true(e[2].move.from == CODE_BASE && e[2].move.to == CODE_BASE + 64);
        assert_int_equal(e[2].move.size, 20);
    }
}

TEST(version_2_loads_with_a_note)
{
    DUMP(dump);
    dump_patch_u32(&dump, 4, 2);
    dump_load(&dump, "a", CODE_BASE, 4);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_load_names(&seen, "a");
    assert_only_note(&seen, NOTE_INFO, "version 2");
}

TEST(junk_flags_warn_and_leave_the_code_and_its_times)
{
    DUMP(dump);
    dump_patch_u64(&dump, 32, 0xdeadbeef);
    dump_load(&dump, "a", CODE_BASE, 4);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_int_equal(collector_get(&seen, EVENT_CODE_LOAD, 0)->time_ns, DUMP_START_NS);
    assert_only_note(&seen, NOTE_WARNING, "flags 0xdeadbeef");
}

TEST(a_longer_header_a_close_and_a_second_header_are_passed_over)
{
    DUMP(dump);
    DUMP(second);
    dump_fill(&dump, 0xab, 24);
    dump_patch_u32(&dump, 8, 64);
    dump_load(&dump, "a", CODE_BASE, 4);
    dump_end(&dump, dump_begin(&dump, 3));
    dump_load(&dump, "b", CODE_BASE, 4);
    dump_bytes(&dump, second.bytes.items, second.bytes.count);
    dump_load(&dump, "c", CODE_BASE, 4);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_load_names(&seen, "a,b,c");
    assert_int_equal(seen.events.count, 4);
}

TEST(unknown_records_get_one_note)
{
    DUMP(dump);
    for (uint32_t i = 0; i < 4; i++) {
        size_t record = dump_begin(&dump, 99 + i);
        dump_fill(&dump, 0, 10 * i);
        dump_end(&dump, record);
        if (i == 1)
            dump_load(&dump, "a", CODE_BASE, 4);
    }
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_load_names(&seen, "a");
    assert_only_note(&seen, NOTE_INFO, "id 99 at offset 40");
}

TEST(odd_loads_still_count)
{
    DUMP(dump);
    dump_patch_u64(&dump, dump_load(&dump, "no vma", CODE_BASE, 4) + 24, 0);
    dump_load(&dump, "empty", CODE_BASE, 0);
    dump_patch_u64(&dump, dump_load(&dump, "no bytes", CODE_BASE, 0) + 40, 300);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_load_names(&seen, "no vma,empty,no bytes");
    assert_int_equal(load_at(&seen, 0)->address, CODE_BASE);
    assert_int_equal(load_at(&seen, 1)->size, 0);
    assert_true(load_at(&seen, 2)->size == 300 && !load_at(&seen, 2)->bytes);
    assert_int_equal(collector_count(&seen, EVENT_NOTE), 0);
}

TEST(padding_after_the_code_or_the_name_does_not_shift_the_code)
{
    for (size_t padding = 1; padding < 70; padding++) {
        DUMP(dump);
        size_t load = dump_load(&dump, "a", CODE_BASE, 4);
        dump_fill(&dump, padding % 2 ? 0 : 0xcc, padding);
        dump_end(&dump, load);
        load = dump_load(&dump, "b", CODE_BASE, 0);
        dump_patch_u64(&dump, load + 40, 4);
        dump_fill(&dump, 0, padding);
        dump_bytes(&dump, "\x90\x91\x92\x93", 4);
        dump_end(&dump, load);
        COLLECTOR(seen);
        dump_read(&dump, &seen);
        assert_memory_equal(load_at(&seen, 0)->bytes, "\x90\x91\x92\x93", 4);
        assert_memory_equal(load_at(&seen, 1)->bytes, "\x90\x91\x92\x93", 4);
        assert_int_equal(collector_count(&seen, EVENT_NOTE), 0);
    }
}

TEST(a_range_that_wraps_is_skipped_with_its_offset)
{
    DUMP(dump);
    dump_load(&dump, "wraps", UINT64_MAX - 2, 8);
    dump_load(&dump, "a", CODE_BASE, 4);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_load_names(&seen, "a");
    assert_only_note(&seen, NOTE_WARNING, "offset 40 ");
}

TEST(each_pid_is_a_process_in_a_bare_file_but_not_in_a_stream)
{
    DUMP(dump);
    for (uint32_t i = 0; i < 3; i++) {
        dump.pid = DUMP_PID + i % 2;
        dump_load(&dump, "a", CODE_BASE, 4);
    }
    COLLECTOR(bare);
    dump_read(&dump, &bare);
    assert_int_equal(collector_count(&bare, EVENT_PROCESS), 2);
    const struct process_event *child = &collector_get(&bare, EVENT_PROCESS, 1)->process;
    assert_true(child->pid == DUMP_PID + 1 && load_at(&bare, 1)->process == child->id);
    assert_true(load_at(&bare, 0)->process != child->id && load_at(&bare, 2)->process != child->id);

    COLLECTOR(streamed);
    feed_in_chunks(jitdump_stream_new, dump.bytes.items, dump.bytes.count, 0, 0, &streamed);
    assert_int_equal(streamed.events.count, 3);
    assert_int_equal(load_at(&streamed, 1)->process, STREAM_PROCESS);
}

TEST(line_tables_go_to_the_load_at_their_address)
{
    DUMP(dump);
    LINES(&dump, CODE_BASE, {0, 1, "a"});
    LINES(&dump, CODE_BASE + 64, {0, 2, "b"});
    dump_load(&dump, "other", CODE_BASE + 128, 8);
    dump_load(&dump, "a", CODE_BASE, 8);
    dump_load(&dump, "b", CODE_BASE + 64, 8);
    dump_load(&dump, "reuse", CODE_BASE, 8);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    const char *wanted[] = {"", "0=a:1", "0=b:2", ""};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        assert_lines(load_at(&seen, i), wanted[i]);
}

TEST(lines_are_sorted_repeat_a_file_for_0xff_and_end_with_the_code)
{
    DUMP(dump);
    LINES(&dump, CODE_BASE, {4, 2, "a"}, {0, 1, "\xff"}, {6, 3, "b"}, {8, 3, "\xff"});
    dump_load(&dump, "a", CODE_BASE, 8);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_lines(load_at(&seen, 0), "0=a:1 4=a:2 6=b:3");
}

TEST(the_shift_of_line_addresses_is_decided_for_the_producer)
{
    static const struct {
        uint32_t pad, first_table[2];
        const char *second_table;
    } producers[] = {
        {0, {0, 10}, "64=a:1 80=a:2"},
        {0, {70, 100}, "64=a:1 80=a:2"}, /* Ends exactly with the code. */
        {0, {64, 70}, "0=a:1 16=a:2"},
        {0, {70, 130}, "0=a:1 16=a:2"},
        {0xdeadbeef, {70, 100}, "0=a:1 16=a:2"},
        {0xdeadbeef, {0, 10}, "64=a:1 80=a:2"},
    };
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        DUMP(dump);
        dump_patch_u32(&dump, 16, producers[i].pad);
        const uint32_t *offsets = producers[i].first_table;
        LINES(&dump, CODE_BASE, {offsets[0], 1, "a"}, {offsets[1], 2, "a"});
        dump_load(&dump, "telling", CODE_BASE, 100);
        LINES(&dump, CODE_BASE, {64, 1, "a"}, {80, 2, "a"});
        dump_load(&dump, "fits both ways", CODE_BASE, 100);
        COLLECTOR(seen);
        dump_read(&dump, &seen);
        assert_lines(load_at(&seen, 1), producers[i].second_table);
    }
}

TEST(v8_lines_of_baseline_code_and_of_other_scripts_are_not_believed)
{
    DUMP(dump);
    dump_patch_u32(&dump, 16, 0xdeadbeef);
    LINES(&dump, CODE_BASE, {64, 3, "/a.js"}, {66, 4, "/a.js"});
    dump_load(&dump, "JS:^hot /a.js:2:13", CODE_BASE, 100);
    /* Node 20 has the outer path throughout, and in Node 26 the path changes one entry late. */
    LINES(&dump, CODE_BASE, {64, 3, "/a.js"}, {72, 9, "/a.js"}, {80, 4, "/b.js"});
    dump_load(&dump, "JS:*hot /a.js:2:13", CODE_BASE, 100);
    LINES(&dump, CODE_BASE, {64, 20, "/b.js"});
    dump_load(&dump, "JS:*inlinee /b.js:19:1", CODE_BASE, 100);
    LINES(&dump, CODE_BASE, {64, 7, "/a.js"}, {72, 20, "/a.js"});
    dump_load(&dump, "JS:*never_baseline /a.js:6:1", CODE_BASE, 100);
    LINES(&dump, CODE_BASE, {64, 20, "a.rs"}, {72, 3, "b.rs"});
    dump_load(&dump, "JS:wasm-function[0]-0-turbofan", CODE_BASE, 100);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    const char *wanted[] = {"", "0=/a.js:3 8=/a.js:0 16=/a.js:4", "0=/b.js:20",
                            "0=/a.js:7 8=/a.js:0", "0=a.rs:20 8=b.rs:3"};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        assert_lines(load_at(&seen, i), wanted[i]);
}

TEST(node_18s_garbled_lines_are_mended_though_they_repeat_the_path_as_0xff)
{
    DUMP(dump);
    dump_patch_u32(&dump, 16, 0xdeadbeef);
    LINES(&dump, CODE_BASE, {64, 4, "\1\2\3\4\5"}, {72, 5, "\xff"}, {80, 6, "\xff"});
    dump_load(&dump, "LazyCompile:*hot /a.js:4", CODE_BASE, 100);
    LINES(&dump, CODE_BASE, {64, 4, "\1\2\3"}, {72, 5, "\xff"});
    dump_load(&dump, "LazyCompile:*beyond_repair /a.js:9", CODE_BASE, 100);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_lines(load_at(&seen, 0), "0=/a.js:4 8=/a.js:5 16=/a.js:6");
    assert_lines(load_at(&seen, 1), "");
    assert_only_note(&seen, NOTE_INFO, "dropped 1 garbled");
}

TEST(unwind_data_is_read_in_either_order_for_the_next_load_only)
{
    for (int header_first = 0; header_first <= 1; header_first++) {
        DUMP(dump);
        dump_unwind(&dump, 11, header_first);
        dump_load(&dump, "a", CODE_BASE, 11);
        dump_load(&dump, "b", CODE_BASE + 64, 11);
        COLLECTOR(seen);
        dump_read(&dump, &seen);
        const struct code_unwind_table *table = &load_at(&seen, 0)->unwind_table;
        assert_int_equal(table->size, 44);
        assert_memory_equal(table->eh_frame + 9, "zR", 3);
        assert_int_equal(table->address, CODE_BASE + 16 + (header_first ? 20 : 0));
        assert_null(load_at(&seen, 1)->unwind_table.eh_frame);
    }
}

TEST(unwind_data_for_other_code_is_not_attached)
{
    DUMP(dump);
    dump_unwind(&dump, 40, false);
    dump_load(&dump, "smaller", CODE_BASE, 11);
    dump_unwind(&dump, 40, false);
    dump_load(&dump, "larger", CODE_BASE, 400);
    COLLECTOR(seen);
    dump_read(&dump, &seen);
    assert_null(load_at(&seen, 0)->unwind_table.eh_frame);
    assert_null(load_at(&seen, 1)->unwind_table.eh_frame);
}

static void follow_two_loads(uint64_t time, uint64_t flags, uint64_t now, struct collector *seen)
{
    DUMP(dump);
    dump_patch_u64(&dump, 32, flags);
    dump.time = time;
    dump.time_step = 0;
    dump_load(&dump, "a", CODE_BASE, 4);
    dump_load(&dump, "b", CODE_BASE, 4);
    FOLLOWER(follower, jitdump_stream_new, seen);
    follower_feed(&follower,
                  (struct code_chunk){dump.bytes.items, dump.bytes.count, false, now - 9, now, 0});
}

TEST(live_records_on_a_foreign_clock_are_dated_by_arrival)
{
    const uint64_t now = DUMP_START_NS;
    static const struct {
        uint64_t time, flags;
        const char *diagnosis;
    } clocks[] = {
        {0, 0, "zero"}, {DUMP_START_NS / 2, 1, "cycle counter"}, {3 * DUMP_START_NS, 0, "ahead"}};
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        COLLECTOR(seen);
        follow_two_loads(clocks[i].time, clocks[i].flags, now, &seen);
        const struct event *event = collector_get(&seen, EVENT_CODE_LOAD, 1);
        assert_true(event->load.is_undated);
        assert_true(event->load.earliest_ns == now - 9 && event->time_ns == now);
        assert_only_note(&seen, NOTE_WARNING, "%s", clocks[i].diagnosis);
    }
}

TEST(live_wall_clock_times_are_converted)
{
    for (uint64_t unit_ns = 1; unit_ns <= NS_PER_US; unit_ns *= NS_PER_US) {
        uint64_t before = now_ns(), calendar = clock_ns(CLOCK_REALTIME), after = now_ns();
        COLLECTOR(seen);
        follow_two_loads(calendar / unit_ns, 0, after + 60 * NS_PER_S, &seen);
        const struct event *event = collector_get(&seen, EVENT_CODE_LOAD, 1);
        assert_false(event->load.is_undated);
        assert_in_range(event->time_ns, before - NS_PER_S, after + NS_PER_S);
        assert_only_note(&seen, NOTE_INFO, "wall clock");
    }
}

TEST(wall_clock_times_of_a_finished_file_are_kept_only_where_there_are_no_samples)
{
    DUMP(dump);
    const uint64_t calendar_ns = dump.time = 1700000000 * NS_PER_S;
    dump_load(&dump, "a", CODE_BASE, 4);
    COLLECTOR(bare);
    dump_read(&dump, &bare);
    assert_int_equal(collector_get(&bare, EVENT_CODE_LOAD, 0)->time_ns, calendar_ns);
    assert_only_note(&bare, NOTE_INFO, "wall clock");

    COLLECTOR(streamed);
    feed_in_chunks(jitdump_stream_new, dump.bytes.items, dump.bytes.count, 0, 0, &streamed);
    assert_true(load_at(&streamed, 0)->is_undated);
    assert_only_note(&streamed, NOTE_WARNING, "wall clock");
}

TEST_MAIN(
    cmocka_unit_test(loads_lines_and_moves_are_read_in_both_byte_orders),
    cmocka_unit_test(version_2_loads_with_a_note),
    cmocka_unit_test(junk_flags_warn_and_leave_the_code_and_its_times),
    cmocka_unit_test(a_longer_header_a_close_and_a_second_header_are_passed_over),
    cmocka_unit_test(unknown_records_get_one_note), cmocka_unit_test(odd_loads_still_count),
    cmocka_unit_test(padding_after_the_code_or_the_name_does_not_shift_the_code),
    cmocka_unit_test(a_range_that_wraps_is_skipped_with_its_offset),
    cmocka_unit_test(each_pid_is_a_process_in_a_bare_file_but_not_in_a_stream),
    cmocka_unit_test(line_tables_go_to_the_load_at_their_address),
    cmocka_unit_test(lines_are_sorted_repeat_a_file_for_0xff_and_end_with_the_code),
    cmocka_unit_test(the_shift_of_line_addresses_is_decided_for_the_producer),
    cmocka_unit_test(v8_lines_of_baseline_code_and_of_other_scripts_are_not_believed),
    cmocka_unit_test(node_18s_garbled_lines_are_mended_though_they_repeat_the_path_as_0xff),
    cmocka_unit_test(unwind_data_is_read_in_either_order_for_the_next_load_only),
    cmocka_unit_test(unwind_data_for_other_code_is_not_attached),
    cmocka_unit_test(live_records_on_a_foreign_clock_are_dated_by_arrival),
    cmocka_unit_test(live_wall_clock_times_are_converted),
    cmocka_unit_test(wall_clock_times_of_a_finished_file_are_kept_only_where_there_are_no_samples))
