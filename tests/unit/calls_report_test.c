/* The views of traced calls. */
#include "scene.h"

#include <jitbeacon/jitbeacon.h>

enum { MAIN = 1, WORK, LEAF, SPAWN, GC, FOLDED, PAIR, TEXT };
enum { ROOT = 1, IN_MAIN, IN_WORK, IN_LEAF, IN_WORK_AGAIN, IN_GC, IN_SPAWN, ROOT_2, LEAF_2, NEXT };

static void add_path(struct event_sink *sink, struct call_path_event path, uint64_t calls,
                     uint64_t self_ns)
{
    EMIT(sink, EVENT_CALL_PATH, 0, .call_path = path);
    EMIT(sink, EVENT_CALL_COUNTS, 0, .call_counts = {path.id, {calls}, .self_ns = self_ns});
}

/* 2,000 ns in all. Thread 0 is in main > work > leaf > work, and starts thread 1 from spawn. */
static void trace(struct scene *scene, enum metric metric)
{
    static const char *const names[] = {"", "main", "work", "leaf", "spawn",
                                        "", "",     "Pair", "Text"};
    struct event_sink *sink = scene->sink;
    for (uint32_t id = MAIN; id <= TEXT; id++) {
        enum call_name_kind kind = id < GC        ? CALL_NAME_FUNCTION
                                   : id == GC     ? CALL_NAME_GC
                                   : id == FOLDED ? CALL_NAME_FOLDED
                                                  : CALL_NAME_TYPE;
        EMIT(sink, EVENT_CALL_NAME, 0, .call_name = {id, 0, kind, 0, names[id], "", ""});
    }
    add_path(sink, (struct call_path_event){ROOT, 0, 0, 0}, 0, 5);
    add_path(sink, (struct call_path_event){IN_MAIN, ROOT, MAIN, 0}, 1, 100);
    add_path(sink, (struct call_path_event){IN_WORK, IN_MAIN, WORK, 0}, 2, 600);
    add_path(sink, (struct call_path_event){IN_LEAF, IN_WORK, LEAF, 0}, 10, 400);
    add_path(sink, (struct call_path_event){IN_WORK_AGAIN, IN_LEAF, WORK, 0}, 3, 200);
    add_path(sink, (struct call_path_event){IN_GC, IN_WORK, GC, 0}, 2, 500);
    add_path(sink, (struct call_path_event){IN_SPAWN, IN_MAIN, SPAWN, 0}, 1, 0);
    add_path(sink, (struct call_path_event){ROOT_2, 0, 0, 1}, 0, 0);
    add_path(sink, (struct call_path_event){LEAF_2, ROOT_2, LEAF, 1}, 3, 200);
    EMIT(sink, EVENT_CALL_COUNTS, 0, .call_counts = {IN_LEAF, {[JB_INLINED] = 20}, .osr_count = 7});
    EMIT(sink, EVENT_CALL_THREAD, 0,
         .call_thread = {0, .timing = TIMING_EXACT, .skipped_leaves = 4});
    EMIT(sink, EVENT_CALL_THREAD, 0,
         .call_thread = {1, IN_SPAWN, .timing = TIMING_EXACT, .start_ns = scene->time_ns + 10,
                         .end_ns = scene->time_ns + 310});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_LEAF, PAIR, 3, 48, .avoided_count = 9});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_WORK, TEXT, 1, .bytes = 100});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_SPAWN, PAIR, .avoided_count = 1});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {ROOT, TEXT, 2, .bytes = 30});
    EMIT(sink, EVENT_GC, scene->time_ns, .gc = {0, JB_GC_MINOR, 1, 100, 100, .freed_bytes = 64});
    EMIT(sink, EVENT_GC, scene->time_ns + 1, .gc = {0, JB_GC_MAJOR, 1, 400, 400, .kept_bytes = 8});
    EMIT(sink, EVENT_DEALLOCATIONS, 0, .deallocations = {0, PAIR, {2, 0, 1}});
    scene->filter.metric = metric;
}

static void append_value(text_buffer *text, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        text_append(text, span_of(i ? ">" : ""));
        text_append(text,
                    span_of(json_string_value(json_object_get(json_array_get(value, i), "name"))));
    }
    if (json_is_string(value))
        text_append(text, span_of(json_string_value(value)));
    else if (json_is_integer(value))
        text_append(text, span_of(figure_count((uint64_t)json_integer_value(value)).text));
    else if (!json_array_size(value))
        text_append(text, span_of(value ? "-" : "missing"));
}

/* `keys` are separated by spaces, as the values of a row are. A path is written a>b. */
static void assert_list(const json_t *rows, const char *keys, const char *expected)
{
    AUTO(vec) text_buffer seen = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        text_append(&seen, span_of(i ? ", " : ""));
        for (const char *key = keys, *end; *key; key = end + (*end == ' ')) {
            end = strchrnul(key, ' ');
            text_append(&seen, span_of(key == keys ? "" : " "));
            append_value(&seen,
                         json_object_getn(json_array_get(rows, i), key, (size_t)(end - key)));
        }
    }
    assert_string_equal(text_end(&seen), expected);
}

#define ROWS(scene, ...)                                                                           \
    (REPORT(scene, .is_json = true, __VA_ARGS__),                                                  \
     json_object_get(scene_printed_json(scene), "rows"))

TEST(recursion_counts_once_and_a_call_with_no_time_is_listed)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    assert_list(ROWS(&scene, .sort = SORT_BY_TOTAL), "name calls inlined_calls self_ns total_ns",
                "main 1 0 100 1,800, work 5 0 800 1,700, leaf 33 20 600 800, [gc] 0 0 500 500, "
                "spawn 1 0 0 0");
    assert_list(ROWS(&scene, .sort = SORT_BY_CALLS, .limit = 2), "name osr_count",
                "leaf 7, work 0");
}

static const char *report_of_sampled(struct scene *scene, uint64_t more_ns)
{
    trace(scene, METRIC_DEFAULT);
    EMIT(scene->sink, EVENT_CALL_COUNTS, 0, .call_counts = {LEAF_2, .self_ns = more_ns});
    EMIT(scene->sink, EVENT_CALL_THREAD, 0, .call_thread = {0, .timing = TIMING_SAMPLED});
    EMIT(scene->sink, EVENT_CALL_THREAD, 0,
         .call_thread = {1, .timing = TIMING_SAMPLED, .start_ns = scene->time_ns,
                         .end_ns = scene->time_ns + 4 * more_ns});
    return REPORT(scene, 0);
}

TEST(scant_samples_are_not_given_as_the_time_of_calls)
{
    SCENE(scene);
    const char *text = report_of_sampled(&scene, 0);
    assert_contains(text, "Calls were counted, not timed.");
    assert_null(strstr(text, "taking"));
}

TEST(sampled_time_says_how_much_it_covers)
{
    SCENE(scene);
    const char *text = report_of_sampled(&scene, 1000000000);
    assert_contains(text, "taking about 1.00s");
    assert_contains(text, "sampled, over 25.0% of");
}

TEST(a_summary_without_samples_counts_the_calls)
{
    SCENE(scene);
    trace(&scene, METRIC_DEFAULT);
    AUTO(selection_free) struct selection *selection = NULL;
    assert_null(selection_of_samples(scene_profile(&scene), &scene.filter, &selection));
    AUTO(free) char *summary = report_summary(selection);
    assert_contains(summary, "; 40 traced calls");
}

TEST(the_plain_report_has_a_heading_origins_and_no_empty_column)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    const char *text = REPORT(&scene, 0);
    assert_contains(text,
                    "40 traced calls taking 2.00us on 2 threads, 25.0% in GC, 50.0% inlined\n");
    assert_contains(text, "Repaired 4 skipped leaves. Nothing was folded.");
    assert_contains(text, "Function  Inlined  OSR");
    assert_null(strstr(text, "Deopts"));
    assert_null(strstr(text, "generated"));
    assert_contains(text, "worker-1 (100) started worker-10 (101) from:\n  main > spawn\n");
    assert_contains(text, "--allocations, --gc, --threads");
}

TEST(folded_calls_count_for_what_was_open)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    add_path(scene.sink, (struct call_path_event){NEXT, ROOT, FOLDED, 0}, 0, 0);
    add_path(scene.sink, (struct call_path_event){NEXT + 1, NEXT, LEAF, 0}, 6, 1000);
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, MAIN, 1000, 1000});
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, LEAF, 1000, 1000});
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, WORK, 250, 1000});
    assert_list(ROWS(&scene, .sort = SORT_BY_TOTAL, .limit = 3), "name calls total_ns",
                "main 1 2,800, work 5 1,950, leaf 39 1,800");
    assert_contains(REPORT(&scene, 0), "6 calls went under [folded]");
    assert_null(strstr(REPORT(&scene, 0), "Total leaves them out"));
    scene.filter.metric = METRIC_BYTES;
    assert_contains(REPORT(&scene, 0), "Total leaves them out");
}

TEST(trees_have_the_calls_of_each_node)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    assert_list(ROWS(&scene, .is_tree = true), "depth name calls total_ns",
                "0 main 1 1,800, 1 work 2 1,700, 2 leaf 30 600, 3 work 3 200, 2 [gc] 0 500, "
                "1 spawn 1 0, 0 leaf 3 200");
    scene.filter.metric = METRIC_CALLS;
    assert_list(ROWS(&scene, .callers_of = "work", .depth = 2), "name calls total_calls",
                "work 5 5, leaf 3 3, main 2 2");
    scene.filter.metric = METRIC_BYTES;
    assert_list(ROWS(&scene, .is_tree = true), "name calls total_bytes",
                "main 1 148, work 2 148, leaf 30 48");
}

TEST(groups_have_calls)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    assert_list(ROWS(&scene, .grouping = BY_THREAD), "tid calls self_ns",
                "100 37 1,800, 101 3 200");
    scene.filter.metric = METRIC_CALLS;
    assert_list(ROWS(&scene, .grouping = BY_TIER), "name calls",
                "interpreted 20, specialized 0, compiled 0, inlined 20");
}

TEST(the_paths_to_a_function_add_up_to_its_total)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    assert_list(ROWS(&scene, .paths_to = "work"), "path calls total_ns",
                "main>work 2 1,500, main>work>leaf>work 3 200");
    assert_list(ROWS(&scene, .paths_to = "SPA"), "path calls total_ns", "main>spawn 1 0");
}

TEST(samples_have_paths_and_threads_too)
{
    SCENE(scene);
    scene_sample(&scene, "main|a|x", 3);
    scene_sample(&scene, "main|a|a|y", 3);
    scene_sample(&scene, "main|b|x", 4);
    scene.thread = 1;
    scene_sample(&scene, "pool|y", 2);
    assert_list(ROWS(&scene, .paths_to = "x"), "path total_samples", "main>b>x 4, main>a>x 3");
    assert_list(ROWS(&scene, .shows_threads = true), "tid samples calls main_path",
                "100 10 - main>a, 101 2 - pool>y, 200 0 - -");
}

TEST(a_long_path_wraps_on_a_terminal_and_loses_its_middle)
{
    SCENE(scene);
    scene_sample(&scene, "first_of_them|second_of_them|third_of_them|fourth_of_them|fifth|sixth|x",
                 1);
    scene.terminal.width = 60;
    assert_contains(REPORT(&scene, .paths_to = "x"),
                    "second_of_them >\n                      third_of_them");
    scene.terminal.width = 0;
    assert_contains(REPORT(&scene, .paths_to = "x", .depth = 4),
                    "first_of_them > ... 3 frames > fifth > sixth > x\n");
}

TEST(allocations_are_by_type_function_and_path)
{
    SCENE(scene);
    trace(&scene, METRIC_BYTES);
    assert_list(ROWS(&scene, .shows_allocations = true),
                "name allocations bytes avoided_allocations main_function",
                "Text 3 130 0 work, Pair 3 48 10 leaf");
    assert_list(
        ROWS(&scene, .shows_allocations = true, .has_grouping = true),
        "name bytes total_bytes avoided_allocations",
        "work 100 148 0, leaf 48 48 9, [outside any call] 30 30 0, spawn 0 0 1, main 0 148 0");
    assert_list(ROWS(&scene, .shows_allocations = true, .has_grouping = true, .grouping = BY_PATH),
                "path type bytes",
                "main>work Text 100, main>work>leaf Pair 48, - Text 30, main>spawn Pair 0");
}

TEST(collections_are_by_kind_pause_and_type)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    assert_list(ROWS(&scene, .shows_gc = true), "kind duration_ns", "major 400, minor 100");
    assert_list(json_object_get(scene.json, "kinds"), "kind runs kept_bytes freed_bytes",
                "minor 1 0 64, major 1 8 0");
    assert_list(json_object_get(scene.json, "deallocations"), "name fresh survivors old",
                "Pair 2 0 1");
}

TEST(a_thread_has_its_lifetime_and_origin)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    scene.filter.thread = "worker-10";
    json_t *rows = ROWS(&scene, .shows_threads = true);
    assert_list(rows, "tid start_ns lifetime_ns calls time_ns", "101 10 300 3 200");
    json_t *origin = json_object_get(json_array_get(rows, 0), "origin");
    assert_int_equal(json_integer_value(json_object_get(origin, "tid")), 100);
    assert_list(json_object_get(origin, "path"), "name", "main, spawn");
}

TEST(samples_and_calls_are_both_shown)
{
    SCENE(scene);
    trace(&scene, METRIC_TIME);
    scene_sample(&scene, "interpret", 3);
    AUTO(selection_free) struct selection *sampled = NULL;
    assert_null(selection_of_samples(scene_profile(&scene), &scene.filter, &sampled));
    report_print_both(sampled, scene_select(&scene),
                      &(struct report_options){.is_json = true, .limit = 1},
                      scene_start_printing(&scene));
    assert_list(json_object_get(scene_printed_json(&scene), "rows"), "name", "interpret");
    assert_list(json_object_get(scene.json, "call_rows"), "name calls", "work 5");
    AUTO(free) char *summary = report_summary(sampled);
    assert_contains(summary, "whole stacks; 40 traced calls");
}

TEST(a_fine_duration_has_three_digits)
{
    assert_string_equal(figure_fine_duration(12).text, "12ns");
    assert_string_equal(figure_fine_duration(999600).text, "1.00ms");
    assert_string_equal(figure_fine_duration(34040000).text, "34.0ms");
    assert_string_equal(figure_fine_duration(UINT64_C(5000) * NS_PER_S).text, "5000s");
}

TEST_MAIN(cmocka_unit_test(recursion_counts_once_and_a_call_with_no_time_is_listed),
          cmocka_unit_test(scant_samples_are_not_given_as_the_time_of_calls),
          cmocka_unit_test(sampled_time_says_how_much_it_covers),
          cmocka_unit_test(a_summary_without_samples_counts_the_calls),
          cmocka_unit_test(the_plain_report_has_a_heading_origins_and_no_empty_column),
          cmocka_unit_test(folded_calls_count_for_what_was_open),
          cmocka_unit_test(trees_have_the_calls_of_each_node), cmocka_unit_test(groups_have_calls),
          cmocka_unit_test(the_paths_to_a_function_add_up_to_its_total),
          cmocka_unit_test(samples_have_paths_and_threads_too),
          cmocka_unit_test(a_long_path_wraps_on_a_terminal_and_loses_its_middle),
          cmocka_unit_test(allocations_are_by_type_function_and_path),
          cmocka_unit_test(collections_are_by_kind_pause_and_type),
          cmocka_unit_test(a_thread_has_its_lifetime_and_origin),
          cmocka_unit_test(samples_and_calls_are_both_shown),
          cmocka_unit_test(a_fine_duration_has_three_digits))
