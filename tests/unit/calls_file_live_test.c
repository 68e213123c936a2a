/* Following a calls file while it is written. */
#include "calls_file_fixture.h"
#include "model/builder.h"

#include <pthread.h>
#include <sched.h>

#define FOLLOW(tally, reader)                                                                      \
    AUTO(tally_free) struct tally *tally = tally_new();                                            \
    AUTO(calls_reader_free) struct calls_reader *reader = calls_reader_new(&(tally)->owner, "vm")

#define BYTES_OF(file) (const uint8_t *)(file).header, (file).size

TEST(an_update_emits_only_what_is_new)
{
    MADE_FILE(file);
    FOLLOW(tally, reader);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    struct jbi_node *outer = made_node(&tree, tree.root, MAIN, 0, 0);
    struct jbi_gc_chunk *sum = made_gc_run(&tree, FIRST_NS, 100);
    for (int i = 0; i < 100; i++) {
        outer->counts[0]++;
        outer->ticks++; /* Half a nanosecond, which must not be rounded each time. */
        assert_null(calls_reader_update(reader, BYTES_OF(file)));
    }
    size_t event_count = tally->event_count;
    assert_null(calls_reader_update(reader, BYTES_OF(file)));
    assert_int_equal(tally->event_count, event_count);

    sum->count += 2;
    sum->duration_ns += 300;
    strcpy(tree.chunk->name, "renamed");
    assert_null(calls_reader_finish(reader, BYTES_OF(file), CALLS_END_PROCESS, 0));
    assert_int_equal(tally_entries(tally), 100);
    assert_int_equal(tally_path(tally, "main")->counts.self_ns, 50);
    assert_string_equal(tally->thread_names.items[0], "renamed");
    struct gc_event rest = tally_event(tally, EVENT_GC, 1)->gc;
    assert_true(rest.count == 2 && rest.duration_ns == 300);
}

TEST(the_files_of_several_processes_share_one_numbering)
{
    MADE_FILE(parent);
    MADE_FILE(child);
    FOLLOW(tally, reader);
    struct made_tree first = made_tree(&parent, 1, JBI_SWITCH_CALLS);
    struct made_tree second = made_tree(&child, 1, JBI_SWITCH_CALLS);
    made_node(&first, first.root, MAIN, 1, 0);
    made_node(&second, second.root, WORK, 2, 0);
    AUTO(calls_reader_free) struct calls_reader *other = calls_reader_new(&tally->owner, "child");
    assert_null(calls_reader_update(reader, BYTES_OF(parent)));
    assert_null(calls_reader_update(other, BYTES_OF(child)));
    assert_int_equal(tally_path(tally, "work")->path.id, 4);
    assert_int_equal(tally_path(tally, "work")->path.thread, 1);
}

TEST(a_node_waits_for_a_name_that_lies_past_the_view)
{
    MADE_FILE(file);
    FOLLOW(tally, reader);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    size_t old_size = file.header->end;
    made_name(&file, 9, "late");
    made_node(&tree, tree.root, 9, 5, 0);
    assert_null(calls_reader_update(reader, (const uint8_t *)file.header, old_size));
    assert_null(calls_reader_finish(reader, BYTES_OF(file), CALLS_END_PROCESS, 0));
    assert_int_equal(tally_path(tally, "late")->counts.entries[0], 5);
    assert_int_equal(tally_notes(tally, ""), 0);
}

TEST(code_that_is_announced_late_names_its_earlier_calls)
{
    MADE_FILE(file);
    struct profile_builder *builder = profile_builder_new();
    FOLLOW(tally, reader);
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    made_node(&tree, tree.root, JBI_KEY(JBI_KEY_ADDRESS, 0x1000), 5, 0);
    assert_null(calls_reader_update(reader, BYTES_OF(file)));
    struct call_name_event gap = tally->names.items[1];
    made_alias(&file, 0x1000, WORK);
    assert_null(calls_reader_finish(reader, BYTES_OF(file), CALLS_END_PROCESS, 0));
    assert_int_equal(tally_path(tally, "work")->counts.entries[0], 5);
    assert_int_equal(tally_notes(tally, ""), 0);

    struct event_sink *sink = profile_builder_sink(builder);
    EMIT(sink, EVENT_CALL_NAME, 0, .call_name = gap);
    EMIT(sink, EVENT_CALL_PATH, 0, .call_path = tally->paths.items[1].path);
    EMIT(sink, EVENT_CALL_PATH, 0, .call_path = tally->paths.items[2].path);
    EMIT(sink, EVENT_CALL_NAME, 0, .call_name = tally->names.items[1]);
    AUTO(profile_close) struct profile *profile = profile_builder_finish(builder);
    uint32_t function = stack_function(profile, profile->calls.paths.items[1].stack);
    assert_string_equal(profile->functions.items[function].name, "work");
}

TEST(a_sampled_node_is_found_by_its_address)
{
    MADE_FILE(file);
    FOLLOW(tally, reader);
    tally->owner.samples_time = true;
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    uintptr_t node = (uintptr_t)made_node(&tree, tree.root, WORK, 1, 0);
    assert_null(calls_reader_update(reader, BYTES_OF(file)));
    assert_int_equal(calls_reader_path_at(reader, node), tally_path(tally, "work")->path.id);
    assert_int_equal(calls_reader_path_at(reader, node + 8), 0);
    assert_int_equal(tally->threads.items[0].timing, TIMING_SAMPLED);
}

TEST(skipping_leaves_out_earlier_counts_and_the_past_of_open_calls)
{
    for (int has_moved = 0; has_moved <= 1; has_moved++) {
        MADE_FILE(file);
        FOLLOW(tally, reader);
        file.header->has_exited = 0;
        struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
        struct jbi_node *node = made_node(&tree, tree.root, MAIN, 4, 2000);
        tree.chunk->current = (uintptr_t)node;
        tree.chunk->last_ticks = FIRST_TICKS + 2000;
        assert_null(calls_reader_skip(reader, BYTES_OF(file), FIRST_NS + 5000000));
        if (has_moved) {
            node->counts[0]++;
            node->ticks = 14000000;
            tree.chunk->last_ticks = FIRST_TICKS + node->ticks;
        }
        assert_null(
            calls_reader_finish(reader, BYTES_OF(file), CALLS_END_RECORDING, FIRST_NS + 9000000));
        assert_int_equal(tally_path(tally, "main")->counts.entries[0], has_moved);
        assert_int_equal(tally_path(tally, "main")->counts.self_ns, 4000000);
    }
}

TEST(a_killed_process_is_timed_to_the_end_that_the_caller_saw)
{
    MADE_FILE(file);
    FOLLOW(tally, reader);
    file.header->has_exited = 0;
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_TIMED);
    tree.chunk->current = (uintptr_t)made_node(&tree, tree.root, MAIN, 1, 2000);
    tree.chunk->last_ticks = FIRST_TICKS + 2000;
    assert_null(calls_reader_finish(reader, BYTES_OF(file), CALLS_END_PROCESS, FIRST_NS + 9000000));
    assert_int_equal(tally_path(tally, "main")->counts.self_ns, 9000000);
    assert_int_equal(tally->threads.items[0].end_ns, FIRST_NS + 9000000);
    assert_int_equal(tally_notes(tally, ""), 0);
}

enum { RACED_NODES = 40000 };

static void *grow(void *argument)
{
    struct made_tree *tree = argument;
    struct jbi_node *node = tree->root;
    for (uint32_t i = 0; i < RACED_NODES; i++) {
        made_name(tree->file, 10 + i, "new");
        node = made_node(tree, node, 10 + i, 1, 0);
        __atomic_store_n(&tree->chunk->current, (uintptr_t)node, __ATOMIC_RELEASE);
    }
    return NULL;
}

TEST(a_writer_at_full_speed_never_looks_like_damage)
{
    CLEANUP(made_file_free) struct made_file file = made_file_new((size_t)RACED_NODES * 160);
    FOLLOW(tally, reader);
    file.header->has_exited = 0;
    struct made_tree tree = made_tree(&file, 1, JBI_SWITCH_CALLS);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, grow, &tree), 0);
    while (pthread_tryjoin_np(writer, NULL) != 0) {
        assert_null(calls_reader_update(reader, BYTES_OF(file)));
        sched_yield();
    }
    assert_null(calls_reader_finish(reader, BYTES_OF(file), CALLS_END_RECORDING, 0));
    assert_int_equal(tally_entries(tally), RACED_NODES);
    assert_int_equal(tally_notes(tally, ""), 0);
}

TEST_MAIN(cmocka_unit_test(an_update_emits_only_what_is_new),
          cmocka_unit_test(the_files_of_several_processes_share_one_numbering),
          cmocka_unit_test(a_node_waits_for_a_name_that_lies_past_the_view),
          cmocka_unit_test(code_that_is_announced_late_names_its_earlier_calls),

          cmocka_unit_test(a_sampled_node_is_found_by_its_address),
          cmocka_unit_test(skipping_leaves_out_earlier_counts_and_the_past_of_open_calls),
          cmocka_unit_test(a_killed_process_is_timed_to_the_end_that_the_caller_saw),
          cmocka_unit_test(a_writer_at_full_speed_never_looks_like_damage))
