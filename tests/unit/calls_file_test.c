/* What a sound calls file turns into. */
#include "calls_file_fixture.h"
#include "elf_fixture.h"

#include <errno.h>

#define ADDRESS(address) JBI_KEY(JBI_KEY_ADDRESS, address)

enum { BIAS = 0x40000000 };

static const struct call_name_event *name_of(const struct tally *tally, const char *frames)
{
    return &tally->names.items[tally_path(tally, frames)->path.name];
}

TEST(paths_have_their_counts_times_and_overhead)
{
    MADE_FILE(file);
    file.header->callee_cost = 4 * 256;
    file.header->caller_cost = 2 * 256;
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    struct jbi_node *outer = made_node(&tree, tree.root, MAIN, 1, 2000);
    made_node(&tree, outer, WORK, 30, 8000)->counts[JB_INLINED] = 70;
    made_node(&tree, outer, LEAF, 10, (uint64_t)-5);
    made_node(&tree, outer, JBI_KEY(JBI_KEY_ALLOCATION, PAIR), 999, 0);
    TALLY(tally, file);

    const struct call_counts_event *work = &tally_path(tally, "main;work")->counts;
    assert_int_equal(work->entries[JB_INTERPRETED], 30);
    assert_int_equal(work->entries[JB_INLINED], 70);
    assert_int_equal(work->self_ns, 4000);
    assert_int_equal(work->overhead_ns, 200);
    assert_int_equal(tally_path(tally, "main")->counts.overhead_ns, 2 + 110);
    assert_int_equal(tally_path(tally, "main;leaf")->counts.self_ns, 0);
    assert_string_equal(name_of(tally, "main;work")->file, "app.duo");
    assert_int_equal(name_of(tally, "main;work")->line, 20);
    assert_int_equal(tally->threads.items[0].timing, TIMING_EXACT);
    assert_int_equal(tally->end_ns, FIRST_NS + 1000000);
    assert_int_equal(tally_notes(tally, ""), 0);
}

TEST(allocations_events_and_collections_go_to_their_path_or_thread)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    struct jbi_node *outer = made_node(&tree, tree.root, MAIN, 1, 0);
    struct jbi_node *pairs = made_node(&tree, outer, JBI_KEY(JBI_KEY_ALLOCATION, PAIR), 5, 0);
    pairs->counts[1] = 80;
    pairs->counts[2] = 3;
    made_node(&tree, outer, JBI_KEY(JBI_KEY_EVENTS, 0), 2, 0)->counts[1] = 7;
    made_node(&tree, outer, JBI_KEY(JBI_KEY_GC, 0), 4, 0);
    made_node(&tree, tree.root, JBI_KEY(JBI_KEY_FREED, PAIR), 1, 0)->counts[JB_AGE_OLD] = 2;
    made_gc_run(&tree, FIRST_NS + 9, 500);
    TALLY(tally, file);

    const struct tallied_path *path = tally_path(tally, "main");
    struct allocations_event made = tally_event(tally, EVENT_ALLOCATIONS, 0)->allocations;
    assert_int_equal(made.path, path->path.id);
    assert_string_equal(tally->names.items[made.type].name, "Pair");
    assert_true(made.count == 5 && made.bytes == 80 && made.avoided_count == 3);
    assert_true(path->counts.osr_count == 2 && path->counts.deoptimization_count == 7);
    assert_int_equal(tally_path(tally, "main;[gc]")->counts.entries[0], 4);
    struct deallocations_event freed = tally_event(tally, EVENT_DEALLOCATIONS, 0)->deallocations;
    assert_true(freed.type == made.type && freed.counts[0] == 1 && freed.counts[JB_AGE_OLD] == 2);
    const struct event *run = tally_event(tally, EVENT_GC, 0);
    assert_true(run->time_ns == FIRST_NS + 9 && run->gc.kind == JB_GC_MAJOR);
    assert_true(run->gc.duration_ns == 500 && run->gc.freed_bytes == 30);
    assert_int_equal(tally->threads.items[0].timing, TIMING_NONE);
}

TEST(the_trees_of_a_thread_are_one_thread_that_knows_its_origin)
{
    MADE_FILE(file);
    struct made_tree first = made_tree(&file, 1, JBI_SWITCH_CALLS);
    struct made_tree worker = made_tree(&file, 2, JBI_SWITCH_CALLS);
    struct made_tree second = made_tree(&file, 1, JBI_SWITCH_TIMED);
    first.chunk->end_ns = FIRST_NS + 10;
    first.chunk->skipped_leaves = 2;
    second.chunk->skipped_leaves = 3;
    second.chunk->current = (uintptr_t)second.root;
    memset(second.chunk->name, 'n', sizeof second.chunk->name);
    worker.chunk->origin = (uintptr_t)made_node(&second, second.root, MAIN, 1, 0);
    worker.chunk->end_ns = FIRST_NS + 77;
    TALLY(tally, file);

    assert_int_equal(tally->threads.count, 2);
    assert_int_equal(strlen(tally->thread_names.items[0]), sizeof second.chunk->name);
    assert_int_equal(tally->threads.items[0].skipped_leaves, 5);
    assert_int_equal(tally->threads.items[0].end_ns, tally->end_ns);
    assert_int_equal(tally->threads.items[1].end_ns, FIRST_NS + 77);
    assert_int_equal(tally->threads.items[1].origin, tally_path(tally, "main")->path.id);
    assert_int_equal(tally_notes(tally, "times only for the part"), 1);
}

static uint64_t open_ns(const struct made_file *file)
{
    TALLY(tally, *file);
    return tally_path(tally, "main")->counts.self_ns;
}

TEST(an_open_call_gets_the_time_to_the_end_but_for_pauses)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    tree.chunk->current = (uintptr_t)made_node(&tree, tree.root, MAIN, 1, 0);
    tree.chunk->last_ticks = FIRST_TICKS + 1000000;
    assert_int_equal(open_ns(&file), 500000);
    tree.chunk->paused_ticks = 1000;
    file.header->paused_ticks = 201000;
    assert_int_equal(open_ns(&file), 400000);
    file.header->paused_at_ticks = FIRST_TICKS + 1400000;
    assert_int_equal(open_ns(&file), 100000);
    file.header->paused_ticks = 5000000;
    assert_int_equal(open_ns(&file), 0);
}

TEST(a_killed_process_lasts_until_the_last_edge_of_any_thread)
{
    MADE_FILE(file);
    file.header->has_exited = 0;
    struct made_tree waiter = made_tree(&file, 1, JBI_SWITCH_TIMED);
    waiter.chunk->current = (uintptr_t)made_node(&waiter, waiter.root, MAIN, 1, 0);
    waiter.chunk->last_ticks = FIRST_TICKS;
    made_tree(&file, 2, JBI_SWITCH_TIMED).chunk->last_ticks = FIRST_TICKS + 6000000;
    TALLY(tally, file);
    assert_int_equal(tally_path(tally, "main")->counts.self_ns, 3000000);
    assert_int_equal(tally->end_ns, FIRST_NS + 3000000);
    assert_int_equal(tally_notes(tally, "was killed"), 1);
}

TEST(folded_functions_keep_their_totals_even_while_open)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    struct jbi_node *folded = made_node(&tree, tree.root, JBI_KEY(JBI_KEY_FOLDED, 0), 0, 0);
    struct jbi_node *work = made_node(&tree, folded, WORK, 3, 1000);
    struct jbi_node *leaf = made_node(&tree, folded, LEAF, 4, 3000);
    made_node(&tree, work, JBI_KEY(JBI_KEY_FOLDED_TOTAL, 0), 1, (uint64_t)-400);
    made_node(&tree, leaf, JBI_KEY(JBI_KEY_FOLDED_TOTAL, 0), 0, 3000);
    tree.chunk->current = (uintptr_t)work;
    tree.chunk->last_ticks = file.header->latest[1].ticks - 200;
    TALLY(tally, file);

    struct folded_total_event total = tally_event(tally, EVENT_FOLDED_TOTAL, 0)->folded_total;
    assert_int_equal(total.name, tally_path(tally, "[folded];work")->path.name);
    assert_true(total.open_ns == 1900 && total.folded_ns == 2100);
    assert_int_equal(tally_event(tally, EVENT_FOLDED_TOTAL, 1)->folded_total.open_ns, 1500);
    assert_int_equal(tally_notes(tally, "64 MiB was reached, so [folded] holds 7 calls"), 1);
}

TEST(each_shortfall_has_a_note)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    tree.chunk->folded_recursions = 12;
    tree.chunk->lost_calls = 1;
    tree.chunk->sharer_count = 40;
    file.header->error = ENOSPC;
    file.header->late_starts = 1;
    file.header->latest[1] = file.header->first;
    TALLY(tally, file);
    const char *const notes[] = {"12 recursive calls", "1 call went uncounted", "40 threads shared",
                                 "No space left",      "already begun",         "gives no times"};
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        assert_int_equal(tally_notes(tally, notes[i]), 1);
    assert_int_equal(tally->threads.items[0].timing, TIMING_NONE);
}

TEST(a_timeline_that_wrapped_gives_its_latest_moments_in_order)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED | JBI_SWITCH_TIMELINE);
    struct jbi_node *outer = made_node(&tree, tree.root, MAIN, 1, 0);
    struct jbi_timeline_chunk *ring = made_timeline(&tree, 4);
    for (uint64_t i = 0; i < 10; i++)
        made_moment(ring, FIRST_TICKS + 20 * i, i % 2 ? outer : tree.root);
    TALLY(tally, file);
    for (uint64_t i = 7; i < 10; i++) {
        const struct event *moment = tally_event(tally, EVENT_CALL_MOMENT, i - 7);
        assert_int_equal(moment->time_ns, FIRST_NS + 10 * i);
        assert_int_equal(moment->innermost_path, tally_path(tally, i % 2 ? "main" : "")->path.id);
    }
    assert_null(tally_event(tally, EVENT_CALL_MOMENT, 3));
}

TEST(a_very_deep_tree_needs_no_stack)
{
    enum { DEPTH = 300000 };
    CLEANUP(made_file_free) struct made_file file = made_file_new((size_t)DEPTH * 80);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    struct jbi_node *node = tree.root;
    for (int i = 0; i < DEPTH; i++)
        node = made_node(&tree, node, WORK, 1, 2);
    TALLY(tally, file);
    assert_int_equal(tally_entries(tally), DEPTH);
    assert_int_equal(tally->paths.items[DEPTH + 1].path.parent, DEPTH);
}

TEST(the_latest_alias_of_an_address_names_it)
{
    MADE_FILE(file);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    made_alias(&file, 0x1000, MAIN);
    made_alias(&file, 0x1000, WORK);
    made_alias(&file, 0x2000, LEAF);
    made_alias(&file, 0x2000, 0);
    made_node(&tree, made_node(&tree, tree.root, ADDRESS(0x1000), 1, 0), ADDRESS(0x2000), 2, 0);
    TALLY(tally, file);
    assert_int_equal(tally_path(tally, "work")->counts.entries[0], 1);
    assert_string_equal(tally->names.items[tally->paths.items[3].path.name].name, "");
    assert_int_equal(tally_notes(tally, "in no binary and no announced code"), 1);
}

/* Enters static_function twice, at two of its addresses, in a library that was at `path`. */
static uint64_t enter_library(struct made_file *file, const char *path, const char *build_id)
{
    AUTO(elf_file_close) struct elf_file *library = open_elf(FIXTURE("library"));
    uint64_t address;
    assert_true(elf_file_find_function(library, "static_function", &address));
    made_module(file, BIAS, path, build_id ? build_id : elf_file_build_id(library));
    struct made_tree tree = made_tree(file, 1, JBI_SWITCH_CALLS);
    made_node(&tree, tree.root, ADDRESS(BIAS + address), 1, 0);
    made_node(&tree, tree.root, ADDRESS(BIAS + address + 1), 1, 0);
    return address;
}

TEST(an_address_in_a_binary_gets_its_function_file_and_line)
{
    MADE_FILE(file);
    enter_library(&file, FIXTURE("library"), NULL);
    TALLY(tally, file);
    const struct call_name_event *name = name_of(tally, "static_function");
    assert_int_equal(name->kind, CALL_NAME_NATIVE);
    assert_string_equal(name->library, FIXTURE("library"));
    assert_non_null(strstr(name->file, "fixtures/library.c"));
    assert_int_equal(name->line, 3);
    assert_int_equal(tally->paths.items[3].path.name, name->id);
    assert_int_equal(tally_notes(tally, ""), 0);
}

static void expect_gap(const char *path, const char *build_id, const char *note)
{
    MADE_FILE(file);
    uint64_t address = enter_library(&file, path, build_id);
    TALLY(tally, file);
    AUTO(free) char *gap = xformat("[%s+0x%zx]", strrchr(path, '/') + 1, (size_t)address);
    assert_int_equal(tally_path(tally, gap)->counts.entries[0], 1);
    assert_int_equal(tally_notes(tally, note), 1);
}

TEST(a_binary_that_changed_or_went_gives_a_gap_and_a_note)
{
    expect_gap(FIXTURE("library"), "0123", "is not the build that ran");
    expect_gap(FIXTURE("library"), "", "is not the build that ran");
    expect_gap(FIXTURE("absent"), NULL, "is missing");
    expect_gap(FIXTURE("stripped"), NULL, "has no symbols");
    expect_gap(TESTS_SOURCE_DIR "/fixtures/library.c", NULL, "cannot be read");
}

TEST(a_binary_is_also_found_beside_the_file)
{
    MADE_FILE(file);
    enter_library(&file, FIXTURE("absent/library"), NULL);
    AUTO(tally_free) struct tally *tally = tally_of_file(&file, FIXTURE("x.calls"));
    assert_int_equal(tally_path(tally, "static_function")->counts.entries[0], 1);
}

TEST(a_later_binary_replaces_one_in_its_range)
{
    MADE_FILE(file);
    made_module(&file, BIAS, FIXTURE("pie"), "0123");
    enter_library(&file, FIXTURE("library"), NULL);
    TALLY(tally, file);
    assert_int_equal(tally_path(tally, "static_function")->counts.entries[0], 1);
}

TEST_MAIN(cmocka_unit_test(paths_have_their_counts_times_and_overhead),
          cmocka_unit_test(allocations_events_and_collections_go_to_their_path_or_thread),
          cmocka_unit_test(the_trees_of_a_thread_are_one_thread_that_knows_its_origin),
          cmocka_unit_test(an_open_call_gets_the_time_to_the_end_but_for_pauses),
          cmocka_unit_test(a_killed_process_lasts_until_the_last_edge_of_any_thread),
          cmocka_unit_test(folded_functions_keep_their_totals_even_while_open),
          cmocka_unit_test(each_shortfall_has_a_note),
          cmocka_unit_test(a_timeline_that_wrapped_gives_its_latest_moments_in_order),
          cmocka_unit_test(a_very_deep_tree_needs_no_stack),
          cmocka_unit_test(the_latest_alias_of_an_address_names_it),
          cmocka_unit_test(an_address_in_a_binary_gets_its_function_file_and_line),
          cmocka_unit_test(a_binary_that_changed_or_went_gives_a_gap_and_a_note),
          cmocka_unit_test(a_binary_is_also_found_beside_the_file),
          cmocka_unit_test(a_later_binary_replaces_one_in_its_range))
