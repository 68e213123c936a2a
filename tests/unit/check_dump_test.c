/* Each rule for jitdumps, on the smallest file that breaks it. */
#include "check_fixture.h"
#include "code_fixture.h"
#include "lib/jitdump_format.h"
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>

enum { SIZE = 32, APART = 256, FIRST = JITDUMP_HEADER_SIZE, SIZE_FIELD = 4, TIME_FIELD = 8 };

#define LOAD_FIELD(name) offsetof(struct jitdump_load, name)
#define UNWIND_FIELD(name) offsetof(struct jitdump_unwinding_info, name)

static char *faults_of(const struct dump *dump, const char *path)
{
    return faults_in(check_dump, (struct source_file){path, dump->bytes.items, dump->bytes.count});
}

#define assert_faults_as(path, dump, ...)                                                          \
    do {                                                                                           \
        AUTO(free) char *found_ = faults_of(dump, path);                                           \
        AUTO(free) char *wanted_ = xformat(__VA_ARGS__);                                           \
        assert_string_equal(found_, wanted_);                                                      \
    } while (0)
#define assert_faults(dump, ...) assert_faults_as("none/jit-4321.dump", dump, __VA_ARGS__)
#define assert_passes(dump) assert_faults(dump, "%s", "")

#define LINES(dump, address, ...)                                                                  \
    dump_lines(dump, address, (const struct source_line[]){__VA_ARGS__},                           \
               COUNT_OF(((const struct source_line[]){__VA_ARGS__})))

/* A function of its own name and address. */
static size_t load(struct dump *dump)
{
    char name[32];
    snprintf(name, sizeof name, "fn_%" PRIu64, dump->index);
    return dump_load(dump, name, CODE_BASE + dump->index * APART, SIZE);
}

static void restart(struct dump *dump)
{
    VEC_FREE(dump->bytes);
    *dump = dump_new(false);
}

static size_t move(struct dump *dump, uint64_t from, uint64_t size, uint64_t index)
{
    size_t offset = dump_begin(dump, JITDUMP_MOVE);
    dump_u32(dump, DUMP_PID);
    dump_u32(dump, DUMP_PID);
    const uint64_t fields[] = {CODE_BASE - APART, from, CODE_BASE - APART, size, index};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        dump_u64(dump, fields[i]);
    return dump_end(dump, offset);
}

/* With a header that leads to the FDE. */
static size_t unwind(struct dump *dump)
{
    enum { FRAMES_SIZE = 44, FDE_OFFSET = 20 };
    size_t offset = dump_unwind(dump, SIZE, false);
    const int32_t fields[] = {-(FRAMES_SIZE + 4), 1, -(FRAMES_SIZE + SIZE),
                              FDE_OFFSET - FRAMES_SIZE};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        dump_patch_u32(dump, dump->bytes.count - sizeof fields + 4 * i, (uint32_t)fields[i]);
    return offset;
}

static void write_sound_records(struct dump *dump)
{
    for (int i = 0; i < 3; i++) {
        LINES(dump, CODE_BASE + dump->index * APART, {0, 1, "a.c"}, {8, 2, "b.c"},
              {SIZE, 2, "b.c"});
        unwind(dump);
        load(dump);
    }
}

TEST(a_sound_file_passes_in_either_byte_order_and_with_any_harmless_end)
{
    for (int is_swapped = 0; is_swapped <= 1; is_swapped++) {
        AUTO(vec) struct dump dump = dump_new(is_swapped);
        write_sound_records(&dump);
        assert_passes(&dump);
        dump_end(&dump, dump_begin(&dump, JITDUMP_CLOSE));
        assert_passes(&dump);
        dump_fill(&dump, 0, 1000);
        assert_passes(&dump);
    }
}

TEST(each_field_of_the_header_is_checked)
{
    static const struct {
        size_t offset;
        uint32_t value;
        const char *faults;
    } cases[] = {
        {0, 0x12345678, "magic@0"},   {0, 0x4454694A, "magic@0"}, {4, 2, "version@4-1"},
        {8, 128, "header-size@8-1"},  {20, 7, "pid pid@40"},      {32, 6, "flags@32-1"},
        {32, 1, "arch-timestamp@32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DUMP(dump);
        load(&dump);
        dump_patch_u32(&dump, cases[i].offset, cases[i].value);
        assert_faults(&dump, "%s", cases[i].faults);
    }
}

TEST(a_header_that_is_alone_long_converted_or_repeated)
{
    DUMP(dump);
    DUMP(second);
    assert_faults(&dump, "no-code");
    dump_fill(&dump, 0, 8);
    dump_patch_u32(&dump, 8, 48);
    load(&dump);
    assert_faults(&dump, "header-size@8-1");
    dump_patch_u64(&dump, 24, 0xbdbfefbdbfef);
    assert_faults(&dump, "text-conversion");

    restart(&dump);
    load(&dump);
    size_t at = dump.bytes.count;
    dump_bytes(&dump, second.bytes.items, second.bytes.count);
    load(&dump);
    assert_faults(&dump, "second-header@%zu-1", at);
}

TEST(a_writers_wrong_name_is_told_from_a_copys)
{
    DUMP(dump);
    load(&dump);
    assert_faults_as("jit-4321-1.dump", &dump, "dump-name");
    assert_faults_as("jit-node.dump", &dump, "dump-renamed");
    assert_faults_as("jit-4321.dump.zst", &dump, "%s", "");
    assert_faults_as("/dev/fd/63", &dump, "%s", "");
}

TEST(a_wrong_size_costs_every_later_load)
{
    const int differences[] = {-12, 12};
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        DUMP(dump);
        load(&dump);
        size_t at = LINES(&dump, CODE_BASE + APART, {0, 1, "a.c"}, {SIZE, 1, "a.c"});
        dump_patch_u32(&dump, at + SIZE_FIELD, (uint32_t)(dump.bytes.count - at) + differences[i]);
        load(&dump);
        load(&dump);
        assert_faults(&dump, "record-size@%zu-2", at);
    }
}

TEST(padding_that_is_not_declared_and_junk_are_found)
{
    DUMP(dump);
    load(&dump);
    dump_fill(&dump, 0, 3);
    load(&dump);
    assert_faults(&dump, "record-size@40-1");

    restart(&dump);
    load(&dump);
    size_t at = dump.bytes.count;
    dump_fill(&dump, 0xee, 100);
    load(&dump);
    assert_faults(&dump, "no-record@%zu-1", at);
}

TEST(a_file_cut_anywhere_in_a_record_says_only_that)
{
    DUMP(dump);
    dump.time += 123456789;
    load(&dump);
    size_t starts[4] = {LINES(&dump, CODE_BASE + APART, {0, 1, "a.c"}, {SIZE, 1, "a.c"})};
    starts[1] = unwind(&dump);
    starts[2] = load(&dump);
    starts[3] = dump.bytes.count;
    for (size_t i = 0; i < 3; i++) {
        for (dump.bytes.count = starts[i] + 1; dump.bytes.count < starts[i + 1];
             dump.bytes.count++) {
            AUTO(free) char *found = faults_of(&dump, "/dev/fd/63");
            AUTO(free) char *wanted = xformat("cut-short@%zu", starts[i]);
            if (ends_with(found, "-1")) /* Enough of the load was there to know it for one. */
                found[strlen(found) - 2] = '\0';
            assert_string_equal(found, wanted);
        }
    }
}

TEST(code_that_stops_at_a_page_was_unreadable)
{
    DUMP(dump);
    dump_load(&dump, "block", CODE_BASE + 4096 - 100, 200);
    dump.bytes.count -= 100;
    assert_faults(&dump, "unreadable-code@40-1");
    dump.bytes.count--;
    assert_faults(&dump, "cut-short@40-1");
}

TEST(a_record_with_no_content_ends_the_file_for_perf)
{
    const uint32_t ids[] = {JITDUMP_CLOSE, 99};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        DUMP(dump);
        size_t at = dump_end(&dump, dump_begin(&dump, ids[i]));
        load(&dump);
        assert_faults(&dump, "early-end@%zu-1", at);
    }
    DUMP(dump);
    dump_begin(&dump, 99);
    dump_u64(&dump, 0);
    dump_end(&dump, FIRST);
    load(&dump);
    assert_faults(&dump, "unknown-record@40");
}

TEST(each_field_of_a_load_is_checked)
{
    static const struct {
        size_t offset;
        uint64_t value;
        const char *rule;
    } cases[] = {
        {TIME_FIELD, 1800000000 * NS_PER_S, "wall-clock"},
        {TIME_FIELD, 0, "zero-time"},
        {TIME_FIELD, DUMP_START_NS - 1, "time-order"},
        {LOAD_FIELD(pid), DUMP_PID, "zero-tid"},
        {LOAD_FIELD(pid), 0x100000001, "pid"},
        {LOAD_FIELD(vma), 0, "vma"},
        {LOAD_FIELD(size), SIZE + 1, "record-fields"},
        {LOAD_FIELD(index), 0, "repeated-index"},
        {LOAD_FIELD(index), 0x100000000, "wide-index"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DUMP(dump);
        load(&dump);
        size_t at = load(&dump);
        dump_patch_u64(&dump, at + cases[i].offset, cases[i].value);
        assert_faults(&dump, "%s@%zu", cases[i].rule, at);
    }
}

TEST(the_wall_clock_in_microseconds_is_known_by_the_files_date)
{
    char path[] = "/tmp/check-XXXXXX";
    CLEANUP(auto_close) int fd = mkstemp(path);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    DUMP(dump);
    dump.time = (uint64_t)status.st_mtime * 1000000;
    load(&dump);
    AUTO(free) char *found = faults_of(&dump, path);
    unlink(path);
    assert_string_equal(found, "dump-renamed wall-clock@40");
    assert_passes(&dump);
}

TEST(a_loads_name_range_and_bytes_are_checked)
{
    DUMP(dump);
    dump_load(&dump, "", CODE_BASE, SIZE);
    size_t empty = dump_load(&dump, "empty", CODE_BASE, 0), low = dump_load(&dump, "low", 16, SIZE);
    size_t control = dump_load(&dump, "a\nb", CODE_BASE, SIZE);
    assert_faults(&dump, "range@%zu zero-size@%zu no-name@40 name-control@%zu", low, empty,
                  control);

    restart(&dump);
    load(&dump);
    dump_fill(&dump, 0, 3);
    dump_end(&dump, FIRST);
    assert_faults(&dump, "code-padded@40");
    uint8_t *code = dump.bytes.items + dump.bytes.count - SIZE - 3;
    memmove(code + 3, code, SIZE);
    memset(code, 0, 3);
    assert_faults(&dump, "name-padded@40");
    dump.bytes.count -= 3;
    dump_end(&dump, FIRST);
    memset(code, 0, SIZE);
    assert_faults(&dump, "code-faked@40");
    dump.bytes.count -= SIZE;
    dump_end(&dump, FIRST);
    assert_faults(&dump, "code-missing@40");
}

TEST(very_many_loads_are_remarked_on)
{
    DUMP(dump);
    for (int i = 0; i < 100000; i++)
        dump_load(&dump, "f", CODE_BASE, 1);
    assert_faults(&dump, "many-loads");
}

TEST(a_move_must_have_its_loads_index_and_size)
{
    DUMP(dump);
    load(&dump);
    load(&dump);
    size_t unknown = move(&dump, CODE_BASE, SIZE, 7), other = move(&dump, CODE_BASE, SIZE, 1);
    size_t resized = move(&dump, CODE_BASE, SIZE + 1, 0),
           again = move(&dump, CODE_BASE - APART, SIZE, 0);
    assert_faults(&dump, "move-index@%zu move-index@%zu move-size@%zu move@%zu move@%zu", unknown,
                  other, resized, resized, again);
}

TEST(each_way_to_get_a_line_table_wrong_is_named)
{
    static const struct {
        struct source_line lines[3];
        const char *faults;
    } cases[] = {
        {{{0, 1, "a"}, {8, 2, "a"}, {SIZE + 8, 2, "a"}}, ""},
        {{{0, 1, "a"}, {8, 2, "a"}, {16, 3, "a"}}, "lines-unended@40"},
        {{{0x40, 1, "a"}, {0x48, 2, "a"}, {SIZE + 0x40, 2, "a"}}, "lines-shifted@40"},
        {{{0, 1, "a"}, {1000, 2, "a"}, {2000, 2, "a"}}, "lines-outside@40"},
        {{{8, 2, "a"}, {0, 1, "a"}, {SIZE, 2, "a"}}, "lines-unsorted@40"},
        {{{0, 1, "a"}, {8, 2, "\xff"}, {SIZE, 2, "\xff"}}, "lines-ditto@40"},
        {{{0, 1, "a"}, {8, 2, "\x01\x9c"}, {SIZE, 2, "a"}}, "lines-garbled@40"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DUMP(dump);
        dump_lines(&dump, CODE_BASE, cases[i].lines, 3);
        load(&dump);
        assert_faults(&dump, "%s", cases[i].faults);
    }
}

TEST(a_line_table_must_count_its_entries)
{
    const struct {
        uint64_t count;
        const char *faults;
    } cases[] = {{1, "lines-garbled@40"}, {3, "lines-count@40"}, {100000, "lines-count@40"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DUMP(dump);
        LINES(&dump, CODE_BASE, {0, 1, "a.c"}, {SIZE, 1, "a.c"});
        dump_patch_u64(&dump, FIRST + offsetof(struct jitdump_debug_info, count), cases[i].count);
        load(&dump);
        assert_faults(&dump, "%s", cases[i].faults);
    }
}

TEST(tables_after_their_loads_are_misplaced)
{
    DUMP(dump);
    load(&dump);
    size_t first = LINES(&dump, CODE_BASE, {0, 1, "a.c"}, {SIZE, 1, "a.c"});
    load(&dump);
    size_t second = LINES(&dump, CODE_BASE + APART, {0, 1, "a.c"}, {SIZE, 1, "a.c"});
    size_t tables = unwind(&dump);
    assert_faults(&dump, "lines-misplaced@%zu lines-misplaced@%zu unwind-misplaced@%zu", first,
                  second, tables);
}

TEST(each_way_to_get_unwinding_info_wrong_is_named)
{
    enum {
        FDE_START = JITDUMP_UNWINDING_INFO_SIZE + 28,
        ROW_FDE = JITDUMP_UNWINDING_INFO_SIZE + 60
    };
    static const struct {
        size_t offset;
        uint32_t value;
        const char *rule;
    } cases[] = {
        {UNWIND_FIELD(size), 200, "record-fields"},
        {UNWIND_FIELD(eh_frame_hdr_size), 200, "record-fields"},
        {UNWIND_FIELD(eh_frame_hdr_size), 0, "unwind-header"},
        {UNWIND_FIELD(mapped_size), 0, "unwind-unmapped"},
        {FDE_START, 0, "unwind-offsets"},
        {ROW_FDE, 0, "unwind-header"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DUMP(dump);
        dump_patch_u32(&dump, unwind(&dump) + cases[i].offset, cases[i].value);
        load(&dump);
        assert_faults(&dump, "%s@40", cases[i].rule);
    }
    DUMP(dump);
    dump_unwind(&dump, SIZE, true);
    load(&dump);
    assert_faults(&dump, "unwind-order@40");
}

TEST(unwind_tables_need_room_unless_the_neighbour_may_have_been_freed)
{
    DUMP(dump);
    dump_load(&dump, "above", CODE_BASE + SIZE, SIZE);
    unwind(&dump);
    size_t hides = dump_load(&dump, "below", CODE_BASE, SIZE);
    size_t overlays = dump_load(&dump, "later", CODE_BASE + 2 * (uint64_t)SIZE, SIZE);
    assert_faults(&dump, "unwind-hides@%zu unwind-overlaid@%zu", hides, overlays);
    dump_load(&dump, "reuses", CODE_BASE, SIZE);
    assert_faults(&dump, "unwind-crowded@%zu unwind-crowded@%zu", hides, overlays);
}

TEST(a_function_that_was_loaded_elsewhere_is_no_neighbour_to_count_on)
{
    DUMP(dump);
    dump_load(&dump, "moved", CODE_BASE + SIZE, SIZE);
    dump_load(&dump, "moved", CODE_BASE + APART, SIZE);
    unwind(&dump);
    size_t at = dump_load(&dump, "below", CODE_BASE, SIZE);
    assert_faults(&dump, "unwind-crowded@%zu", at);
}

TEST(a_file_from_which_perf_loses_a_record_always_has_a_fault)
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        DUMP(dump);
        write_sound_records(&dump);
        for (int changes = round % 4; changes; changes--)
            dump.bytes.items[random_below(&seed, dump.bytes.count)] =
                (uint8_t)random_below(&seed, 256);
        /* A byte fewer, before the last record, puts perf out of step. */
        size_t at = FIRST + random_below(&seed, dump.bytes.count - FIRST - 100);
        memmove(dump.bytes.items + at, dump.bytes.items + at + 1, --dump.bytes.count - at);
        AUTO(free) char *found = faults_of(&dump, "/dev/fd/63");
        assert_string_not_equal(found, "");
    }
}

TEST_MAIN(cmocka_unit_test(a_sound_file_passes_in_either_byte_order_and_with_any_harmless_end),
          cmocka_unit_test(each_field_of_the_header_is_checked),
          cmocka_unit_test(a_header_that_is_alone_long_converted_or_repeated),
          cmocka_unit_test(a_writers_wrong_name_is_told_from_a_copys),
          cmocka_unit_test(a_wrong_size_costs_every_later_load),
          cmocka_unit_test(padding_that_is_not_declared_and_junk_are_found),
          cmocka_unit_test(a_file_cut_anywhere_in_a_record_says_only_that),
          cmocka_unit_test(code_that_stops_at_a_page_was_unreadable),
          cmocka_unit_test(a_record_with_no_content_ends_the_file_for_perf),
          cmocka_unit_test(each_field_of_a_load_is_checked),
          cmocka_unit_test(the_wall_clock_in_microseconds_is_known_by_the_files_date),
          cmocka_unit_test(a_loads_name_range_and_bytes_are_checked),
          cmocka_unit_test(very_many_loads_are_remarked_on),
          cmocka_unit_test(a_move_must_have_its_loads_index_and_size),
          cmocka_unit_test(each_way_to_get_a_line_table_wrong_is_named),
          cmocka_unit_test(a_line_table_must_count_its_entries),
          cmocka_unit_test(tables_after_their_loads_are_misplaced),
          cmocka_unit_test(each_way_to_get_unwinding_info_wrong_is_named),
          cmocka_unit_test(unwind_tables_need_room_unless_the_neighbour_may_have_been_freed),
          cmocka_unit_test(a_function_that_was_loaded_elsewhere_is_no_neighbour_to_count_on),
          cmocka_unit_test(a_file_from_which_perf_loses_a_record_always_has_a_fault))
