/* What is kept of a damaged calls file, and what is said about the rest. */
#include "calls_file_fixture.h"
#include "formats/calls_file.h"

/* From a copy of just that size, so that the sanitizers see any read past it. */
static struct error *read_part(const struct made_file *file, size_t size, struct tally *tally)
{
    AUTO(free) uint8_t *copy = xmemdup(file->header, size);
    return calls_format.read(&(struct source_file){"x.calls", copy, size}, &tally->sink);
}

static void expect_error(const struct made_file *file, size_t size, const char *text)
{
    AUTO(tally_free) struct tally *tally = tally_new();
    AUTO(error_free) struct error *error = read_part(file, size, tally);
    assert_non_null(error);
    assert_non_null(strstr(error->what, text));
    assert_non_null(error_next_step(error));
}

TEST(a_file_with_nothing_good_is_an_error)
{
    MADE_FILE(file);
    made_everything(&file);
    expect_error(&file, 40, "in its header");
    expect_error(&file, sizeof *file.header + 50, "no readable calls");
    file.header->version = 2;
    expect_error(&file, file.size, "version 2");
}

TEST(a_longer_part_of_a_cut_file_never_gives_less)
{
    MADE_FILE(file);
    made_everything(&file);
    uint64_t entries = 0;
    for (size_t size = sizeof JBI_CALLS_MAGIC; size <= file.header->end; size += 4) {
        AUTO(tally_free) struct tally *tally = tally_new();
        AUTO(error_free) struct error *error = read_part(&file, size, tally);
        assert_true(tally_entries(tally) >= entries);
        entries = tally_entries(tally);
        if (!error)
            assert_int_equal(tally_notes(tally, "cut short"), size < file.header->end);
    }
    assert_int_equal(entries, 18);
}

TEST(a_wrong_end_in_the_header_loses_nothing)
{
    MADE_FILE(file);
    made_everything(&file);
    const uint64_t ends[] = {0, 4097, UINT64_MAX - 7};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        file.header->end = ends[i];
        TALLY(tally, file);
        assert_int_equal(tally_entries(tally), 18);
        assert_int_equal(tally_notes(tally, "its header says"), 1);
    }
}

TEST(reading_goes_on_after_a_broken_chunk)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    made_gc_run(&tree, FIRST_NS, 5)->chunk.size = 3;
    made_everything(&file);
    TALLY(tally, file);
    assert_int_equal(tally_entries(tally), 18);
    assert_int_equal(tally_notes(tally, "skipped 80 bytes"), 1);
}

TEST(nodes_with_no_way_to_their_root_are_skipped_and_counted)
{
    MADE_FILE(file);
    struct made_tree other = made_tree(&file, 2, JBI_SWITCH_CALLS);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    struct jbi_node *first = made_node(&tree, NULL, MAIN, 1, 0);
    first->parent = (uintptr_t)made_node(&tree, first, WORK, 1, 0);
    made_node(&tree, other.root, WORK, 1, 0);
    made_node(&tree, tree.root, JBI_KEY(200, 1), 1, 0);
    made_node(&tree, tree.root, 0, 1, 0);
    made_node(&tree, tree.root, LEAF, 5, 0);
    TALLY(tally, file);
    assert_int_equal(tally_entries(tally), 5);
    assert_int_equal(tally_notes(tally, "skipped 5 call paths"), 1);
}

TEST(impossible_figures_and_doubtful_names_are_left_out)
{
    MADE_FILE(file);
    made_name(&file, WORK, "impostor");
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    made_node(&tree, tree.root, MAIN, UINT64_MAX, INT64_MAX)->counts[1] = 3;
    made_node(&tree, tree.root, WORK, 1, 0);
    made_node(&tree, tree.root, 77, 1, 0);
    TALLY(tally, file);
    assert_int_equal(tally_entries(tally), 5);
    assert_int_equal(tally_path(tally, "main")->counts.self_ns, 0);
    assert_string_equal(tally->names.items[tally->paths.items[3].path.name].name, "");
    assert_int_equal(tally_notes(tally, "impossible figures in 1 place"), 1);
    assert_int_equal(tally_notes(tally, "lacks 2 names"), 1);
}

static void mutate(uint64_t *words, size_t count, uint64_t *seed)
{
    uint64_t *word = &words[random_below(seed, count)];
    const uint64_t choices[] = {0, UINT64_MAX, *word ^ UINT64_C(1) << random_below(seed, 64),
                                *word + sizeof(struct jbi_node), words[random_below(seed, count)]};
    *word = choices[random_below(seed, COUNT_OF(choices))];
}

/* The tally checks each event. The bytes change, and even shrink, between the reader's visits. */
TEST(random_damage_at_any_moment_gives_only_well_formed_events)
{
    enum { ROUNDS = 4000 };
    MADE_FILE(file);
    made_everything(&file);
    size_t size = file.header->end, whole_count = 0;
    uint64_t seed = 7;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(free) void *copy = xmemdup(file.header, size);
        AUTO(tally_free) struct tally *tally = tally_new();
        AUTO(calls_reader_free) struct calls_reader *reader = calls_reader_new(&tally->owner, "vm");
        ((struct jbi_calls_header *)copy)->has_exited = round % 2;
        for (int visit = 0; visit < round % 4; visit++) {
            mutate(copy, size / sizeof(uint64_t), &seed);
            size_t part = random_below(&seed, size);
            error_free(visit || round % 8 < 4
                           ? calls_reader_update(reader, copy, part)
                           : calls_reader_skip(reader, copy, part, FIRST_NS + seed % 100000));
            AUTO(error_free) struct error *error = calls_reader_update(reader, copy, size);
        }
        mutate(copy, size / sizeof(uint64_t), &seed);
        AUTO(error_free)
        struct error *error = calls_reader_finish(reader, copy, size, CALLS_END_UNKNOWN, 0);
        whole_count += !error && tally_entries(tally) == 18;
    }
    assert_in_range(whole_count, ROUNDS / 4, ROUNDS - ROUNDS / 10);
}

TEST_MAIN(cmocka_unit_test(a_file_with_nothing_good_is_an_error),
          cmocka_unit_test(a_longer_part_of_a_cut_file_never_gives_less),
          cmocka_unit_test(a_wrong_end_in_the_header_loses_nothing),
          cmocka_unit_test(reading_goes_on_after_a_broken_chunk),
          cmocka_unit_test(nodes_with_no_way_to_their_root_are_skipped_and_counted),
          cmocka_unit_test(impossible_figures_and_doubtful_names_are_left_out),
          cmocka_unit_test(random_damage_at_any_moment_gives_only_well_formed_events))
