#include "traced.h"

#include <malloc.h>
#include <pthread.h>

TRACED_TEST(five_million_calls_take_under_a_megabyte)
{
    int64_t function = numbered_function(0);
    CHECK(jb_enable("calls") == 0);
    for (int i = 0; i < 5000000; i++)
        call(function);
    CHECK_BETWEEN(calls_file_bytes(), 1, 1000000);
    CHECK_EQUAL(calls_of_path(open_calls_of(getpid()), "f0"), 5000000);
}

TRACED_TEST(skipped_leaves_in_a_loop_keep_the_depth_bounded)
{
    CHECK(jb_enable("calls") == 0);
    for (int i = 0; i < 1000; i++) {
        jb_token token = jb_enter(numbered_function(0));
        jb_enter(numbered_function(1));
        jb_leave(token);
    }
    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_path(profile, "f0;f1"), 1000);
    CHECK_EQUAL(profile->stacks.count, STACK_ROOT_COUNT + 2);
    CHECK_EQUAL(sum_of_threads(profile).skipped_leaves, 1000);
}

static void recurse_a_million_deep(void)
{
    enum { DEPTH = 1000000 };
    static jb_token tokens[DEPTH];
    const int64_t functions[] = {numbered_function(0), numbered_function(1)};
    CHECK(jb_enable("timed") == 0);
    for (size_t i = 0; i < DEPTH; i++)
        tokens[i] = jb_enter(functions[i % 2]);
    for (size_t i = DEPTH; i--;)
        jb_leave(tokens[i]);
    call(numbered_function(2));
    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_function(profile, "f0"), DEPTH / 2);
    CHECK_EQUAL(calls_of_function(profile, "f1"), DEPTH / 2);
    CHECK_EQUAL(calls_of_function(profile, "f2"), 1);
    struct call_thread_event sum = sum_of_threads(profile);
    CHECK_EQUAL(sum.skipped_leaves + sum.stale_leaves + sum.lost_calls, 0);
}

TRACED_TEST(a_recursion_a_million_deep_is_counted)
{
    recurse_a_million_deep();
}

TRACED_TEST(a_deep_recursion_folds_and_leaves_room_for_other_paths)
{
    use_smallest_budget();
    recurse_a_million_deep();
    struct profile *profile = open_calls_of(getpid());
    CHECK_BETWEEN(calls_file_bytes(), 1, MIB);
    CHECK_EQUAL(calls_of_path(profile, "f2"), 1);
    CHECK(sum_of_threads(profile).folded_recursions > 400000 && has_note(profile, "recurs"));
}

static void *live_briefly(void *unused)
{
    call_every_path(2);
    return unused;
}

TRACED_TEST(twenty_thousand_short_threads_stay_within_the_budget)
{
    enum { THREADS = 20000, AT_ONCE = 16 };
    use_smallest_budget();
    CHECK(jb_enable("timed") == 0);
    size_t heap_bytes = mallinfo2().uordblks;
    for (int batch = 0; batch < THREADS / AT_ONCE; batch++) {
        pthread_t threads[AT_ONCE];
        for (size_t i = 0; i < AT_ONCE; i++)
            CHECK(pthread_create(&threads[i], NULL, live_briefly, NULL) == 0);
        for (size_t i = 0; i < AT_ONCE; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
    }
    CHECK(mallinfo2().uordblks < heap_bytes + MIB);
    CHECK_BETWEEN(calls_file_bytes(), 1, 2 * MIB);
    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_function(profile, "f0"), 3 * THREADS);
    CHECK_EQUAL(calls_of_function(profile, "f1"), 3 * THREADS);
    CHECK_BETWEEN(sum_of_threads(profile).sharer_count, THREADS, THREADS + 1);
}

TRACED_TEST(a_million_collections_stay_within_the_budget)
{
    const struct jb_gc_run run = {sizeof run, JB_GC_MINOR, .freed_bytes = 3};
    uint64_t count = 0, freed_bytes = 0;
    use_smallest_budget();
    CHECK(jb_enable("calls") == 0);
    for (int i = 0; i < 1000000; i++)
        CHECK(jb_gc_end(jb_gc_begin(), &run) == 0);
    CHECK_BETWEEN(calls_file_bytes(), 1, 2 * MIB);
    const struct calls *calls = &open_calls_of(getpid())->calls;
    for (size_t i = 0; i < calls->gc_runs.count; i++) {
        count += calls->gc_runs.items[i].facts.count;
        freed_bytes += calls->gc_runs.items[i].facts.freed_bytes;
    }
    CHECK(count == 1000000 && freed_bytes == 3000000);
}

TEST_MAIN(cmocka_unit_test(five_million_calls_take_under_a_megabyte),
          cmocka_unit_test(skipped_leaves_in_a_loop_keep_the_depth_bounded),
          cmocka_unit_test(a_recursion_a_million_deep_is_counted),
          cmocka_unit_test(a_deep_recursion_folds_and_leaves_room_for_other_paths),
          cmocka_unit_test(twenty_thousand_short_threads_stay_within_the_budget),
          cmocka_unit_test(a_million_collections_stay_within_the_budget))
