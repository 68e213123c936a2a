/* The call profiler's events: in the model, by each metric, as folded stacks and in a .jbp file. */
#include "collect.h"
#include "scene.h"

#include "formats/jbp.h"
#include "report/export/export.h"

#include <sys/mman.h>

enum { MAIN = 1, WORK, LEAF, GC, FOLDED, PAIR, TEXT, NEXT_NAME };
enum { ROOT = 1, IN_MAIN, IN_WORK, IN_LEAF, IN_GC, ROOT_2, IN_MAIN_2, IN_LEAF_2, NEXT_PATH };

static void add_name(struct event_sink *sink, uint32_t id, enum call_name_kind kind,
                     const char *name)
{
    EMIT(sink, EVENT_CALL_NAME, 0, .call_name = {id, 0, kind, 0, name, "", ""});
}

static void add_path(struct event_sink *sink, struct call_path_event path, uint64_t calls,
                     uint64_t self_ns)
{
    EMIT(sink, EVENT_CALL_PATH, 0, .call_path = path);
    EMIT(sink, EVENT_CALL_COUNTS, 0, .call_counts = {path.id, {calls}, .self_ns = self_ns});
}

static void trace_two_threads(struct event_sink *sink)
{
    add_name(sink, MAIN, CALL_NAME_FUNCTION, "main");
    add_name(sink, WORK, CALL_NAME_FUNCTION, "work");
    add_name(sink, LEAF, CALL_NAME_FUNCTION, "leaf");
    add_name(sink, GC, CALL_NAME_GC, "");
    add_name(sink, FOLDED, CALL_NAME_FOLDED, "");
    add_name(sink, PAIR, CALL_NAME_TYPE, "Pair");
    add_name(sink, TEXT, CALL_NAME_TYPE, "Text");
    add_path(sink, (struct call_path_event){ROOT, 0, 0, 0}, 0, 7);
    add_path(sink, (struct call_path_event){IN_MAIN, ROOT, MAIN, 0}, 1, 100);
    add_path(sink, (struct call_path_event){IN_WORK, IN_MAIN, WORK, 0}, 10, 2000);
    add_path(sink, (struct call_path_event){IN_LEAF, IN_WORK, LEAF, 0}, 500, 0);
    add_path(sink, (struct call_path_event){IN_GC, IN_WORK, GC, 0}, 2, 300);
    add_path(sink, (struct call_path_event){ROOT_2, 0, 0, 2}, 0, 0);
    add_path(sink, (struct call_path_event){IN_MAIN_2, ROOT_2, MAIN, 2}, 1, 50);
    add_path(sink, (struct call_path_event){IN_LEAF_2, IN_MAIN_2, LEAF, 2}, 4, 40);
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_LEAF, PAIR, 3, 48, .avoided_count = 9});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_LEAF, TEXT, 1, .bytes = 100});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {ROOT, TEXT, 2, .bytes = 30});
}

static unsigned warnings;

static void count_warning(const char *format __attribute__((unused)), ...)
{
    warnings++;
}

static const char *folded_to(struct scene *scene, enum metric metric, size_t depth)
{
    scene->filter.metric = metric;
    warnings = 0;
    assert_null(export_folded(scene_select(scene),
                              &(struct export_options){.depth = depth, .warn = count_warning},
                              scene_start_printing(scene)->stream));
    return scene_printed(scene);
}

static const char *folded(struct scene *scene, enum metric metric)
{
    return folded_to(scene, metric, 0);
}

static void assert_refused(struct scene *scene, struct sample_filter filter, const char *what,
                           const char *next_step)
{
    scene->filter = filter;
    struct error *error = scene_try_select(scene);
    assert_non_null(error);
    assert_contains(error->what, what);
    assert_contains(error->next_step, next_step);
    error_free(error);
}

static const struct function *function_of_path(struct scene *scene, uint32_t id)
{
    const struct profile *profile = scene_profile(scene);
    uint32_t stack = profile->calls.paths.items[id - 1].stack;
    return &profile->functions.items[stack_function(profile, stack)];
}

TEST(each_metric_weighs_the_same_paths)
{
    SCENE(scene);
    trace_two_threads(scene.sink);
    assert_string_equal(folded(&scene, METRIC_CALLS),
                        "main 2\nmain;work 10\nmain;work;leaf 500\nmain;leaf 4\n");
    assert_string_equal(folded(&scene, METRIC_TIME),
                        "main 150\nmain;work 2000\nmain;work;[gc] 300\nmain;leaf 40\n");
    assert_int_equal(scene.selection->count, 2490);
    assert_int_equal(scene.selection->outside_count, 7);
    assert_int_equal(scene.selection->by_thread[2], 90);
    assert_string_equal(folded(&scene, METRIC_BYTES),
                        "main;work;leaf 148\n[outside any call] 30\n");
    assert_string_equal(folded(&scene, METRIC_ALLOCATIONS),
                        "main;work;leaf 4\n[outside any call] 2\n");
    assert_int_equal(scene.profile->calls.call_count, 516);
}

TEST(the_default_is_samples_then_time_then_calls)
{
    SCENE(sampled);
    trace_two_threads(sampled.sink);
    scene_sample(&sampled, "main|other", 3);
    assert_string_equal(folded(&sampled, METRIC_DEFAULT), "main;other 3\n");

    SCENE(timed);
    trace_two_threads(timed.sink);
    assert_int_equal(scene_select(&timed)->metric, METRIC_TIME);

    SCENE(counted);
    add_name(counted.sink, MAIN, CALL_NAME_FUNCTION, "main");
    add_path(counted.sink, (struct call_path_event){.id = ROOT}, 0, 0);
    add_path(counted.sink, (struct call_path_event){IN_MAIN, ROOT, MAIN, 0}, UINT64_C(1) << 40, 0);
    assert_string_equal(folded(&counted, METRIC_DEFAULT), "main 1099511627776\n");
    assert_refused(&counted, (struct sample_filter){.metric = METRIC_TIME}, "metrics are: calls",
                   "--trace timed");
}

TEST(threads_processes_and_names_filter_paths)
{
    SCENE(scene);
    trace_two_threads(scene.sink);
    scene.filter = (struct sample_filter){.pid = 200};
    assert_string_equal(folded(&scene, METRIC_CALLS), "main 1\nmain;leaf 4\n");
    scene.filter = (struct sample_filter){.thread = "worker-1", .name = "lea"};
    assert_string_equal(folded(&scene, METRIC_CALLS), "main;work;leaf 500\n");
    assert_int_equal(scene.selection->base_count, 511);
    assert_string_equal(folded(&scene, METRIC_BYTES), "main;work;leaf 148\n");
}

TEST(what_cannot_be_selected_is_explained)
{
    SCENE(traced);
    trace_two_threads(traced.sink);
    assert_refused(&traced, (struct sample_filter){.metric = METRIC_SAMPLES},
                   "no samples; its metrics are: time, calls, bytes, allocations", "record");
    assert_refused(&traced, (struct sample_filter){.from_ns = 1}, "whole run", "--from");
    assert_refused(&traced, (struct sample_filter){.state = STATE_RUNNING}, "whole run", "--state");
    assert_refused(&traced, (struct sample_filter){.name = "x"}, "no traced function", "pattern");
    assert_refused(&traced, (struct sample_filter){.name = "[gc]", .metric = METRIC_BYTES},
                   "have no bytes", "--metric bytes");
    assert_refused(&traced, (struct sample_filter){.thread = "101"}, "no traced time",
                   "--by thread");
    AUTO(selection_free) struct selection *samples = NULL;
    assert_null(selection_of_samples(traced.profile, &(struct sample_filter){0}, &samples));
    assert_int_equal(samples->count, 0);

    SCENE(sampled);
    scene_sample(&sampled, "main", 1);
    assert_refused(&sampled, (struct sample_filter){.metric = METRIC_CALLS},
                   "no traced calls; its metrics are: samples", "--trace calls");
}

TEST(figures_add_up_before_the_overhead_is_taken_out)
{
    SCENE(scene);
    trace_two_threads(scene.sink);
    EMIT(scene.sink, EVENT_CALL_COUNTS, 0, .call_counts = {IN_WORK, {0, 1, 2, 3}, 10, 510, 4, 5});
    EMIT(scene.sink, EVENT_CALL_COUNTS, 0, .call_counts = {IN_MAIN, .overhead_ns = 999});
    EMIT(scene.sink, EVENT_ALLOCATIONS, 0, .allocations = {IN_LEAF, PAIR, 1, 16, 1, 1, 1});
    for (int i = 0; i < 2; i++)
        EMIT(scene.sink, EVENT_DEALLOCATIONS, 0, .deallocations = {0, PAIR, {1, 2, 3}});
    const struct calls *calls = &scene_profile(&scene)->calls;
    assert_memory_equal(&calls->paths.items[IN_WORK - 1].entries, ((uint64_t[]){10, 1, 2, 3}), 32);
    assert_int_equal(calls->paths.items[IN_WORK - 1].self_ns, 1500);
    assert_int_equal(calls->paths.items[IN_WORK - 1].deoptimization_count, 5);
    assert_int_equal(calls->paths.items[IN_MAIN - 1].self_ns, 0);
    assert_int_equal(calls->threads.items[0].overhead_ns, 610);
    assert_int_equal(calls->allocations.count, 3);
    assert_int_equal(calls->allocations.items[0].avoided_count, 10);
    assert_string_equal(calls->types.items[calls->allocations.items[0].type], "Pair");
    assert_int_equal(calls->deallocations.count, 1);
    assert_int_equal(calls->deallocations.items[0].counts[2], 6);
}

TEST(a_path_has_one_row_for_each_of_few_or_many_types)
{
    for (uint32_t types = 3; types <= 300; types *= 100) {
        SCENE(scene);
        add_path(scene.sink, (struct call_path_event){.id = ROOT}, 0, 0);
        for (uint32_t i = 0; i < 2 * types; i++) {
            if (i < types)
                add_name(scene.sink, i + 1, CALL_NAME_TYPE, figure_count(i).text);
            EMIT(scene.sink, EVENT_ALLOCATIONS, 0,
                 .allocations = {ROOT, i % types + 1, .count = 1});
        }
        assert_int_equal(scene_profile(&scene)->calls.allocations.count, types);
        VEC_FOR (made, scene.profile->calls.allocations)
            assert_int_equal(made->count, 2);
    }
}

TEST(threads_runs_and_moments_are_put_in_order)
{
    SCENE(scene);
    EMIT(scene.sink, EVENT_CALL_THREAD, 0, .call_thread = {2, .stale_leaves = 1});
    EMIT(scene.sink, EVENT_CALL_THREAD, 0, .call_thread = {2, IN_WORK, .stale_leaves = 3});
    trace_two_threads(scene.sink);
    EMIT(scene.sink, EVENT_GC, 90, .gc = {.count = 1});
    EMIT(scene.sink, EVENT_GC, 80, .gc = {.count = 1});
    EMIT(scene.sink, EVENT_CALL_MOMENT, 5, .innermost_path = IN_MAIN_2);
    EMIT(scene.sink, EVENT_CALL_MOMENT, 7, .innermost_path = IN_WORK);
    EMIT(scene.sink, EVENT_CALL_MOMENT, 6, .innermost_path = IN_MAIN);
    const struct calls *calls = &scene_profile(&scene)->calls;
    assert_int_equal(calls->threads.count, 2);
    assert_int_equal(calls->threads.items[0].facts.origin, NO_ID);
    assert_int_equal(calls->threads.items[1].facts.origin, IN_WORK - 1);
    assert_int_equal(calls->threads.items[1].facts.stale_leaves, 3);
    assert_int_equal(calls->gc_runs.items[0].start_ns, 80);
    const uint64_t times[] = {6, 7, 5};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_int_equal(calls->moments.items[i].time_ns, times[i]);
}

TEST(folded_totals_are_shares_of_the_corrected_time)
{
    SCENE(scene);
    trace_two_threads(scene.sink);
    add_path(scene.sink, (struct call_path_event){NEXT_PATH, ROOT, FOLDED, 0}, 0, 0);
    add_path(scene.sink, (struct call_path_event){NEXT_PATH + 1, NEXT_PATH, LEAF, 0}, 8,
             10 * NS_PER_S);
    EMIT(scene.sink, EVENT_CALL_COUNTS, 0,
         .call_counts = {NEXT_PATH + 1, .overhead_ns = 2 * NS_PER_S});
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, WORK, 1, 1});
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, WORK, 5 * NS_PER_S, 10 * NS_PER_S});
    EMIT(scene.sink, EVENT_FOLDED_TOTAL, 0, .folded_total = {0, LEAF, 3, 2});
    assert_contains(folded(&scene, METRIC_CALLS), "\n[folded];leaf 8\n");
    const struct calls *calls = &scene.profile->calls;
    assert_int_equal(calls->folded_totals.count, 2);
    assert_int_equal(calls->folded_totals.items[0].total_ns, 4 * NS_PER_S);
    assert_int_equal(calls->folded_totals.items[1].total_ns, 8 * NS_PER_S);
    assert_ptr_equal(&scene.profile->functions.items[calls->folded_totals.items[0].function],
                     function_of_path(&scene, IN_WORK));
}

TEST(traced_and_sampled_code_share_their_functions)
{
    SCENE(scene);
    struct event_sink *sink = scene.sink;
    const struct code_details details = {"", "a.duo", .line = 3};
    EMIT(sink, EVENT_CODE_LOAD, 1, .load = {0, 0x9000, 16, "f", .details = &details});
    EMIT(sink, EVENT_MODULE, 0, .module = {0, MODULE_NATIVE, "/lib/libvm.so", ""});
    EMIT(sink, EVENT_MAPPING, 1, .mapping = {0, 0, 0xa000, .size = 0x1000});
    EMIT(sink, EVENT_SYMBOL, 0, .symbol = {0, 0, 16, "_ZN2vm3runEv"});
    EMIT(sink, EVENT_STACK, 0, .stack = {0});
    EMIT(sink, EVENT_STACK, 0, .stack = {1, .address = 0xa004});
    EMIT(sink, EVENT_STACK, 0, .stack = {2, .address = 0x9004});
    EMIT(sink, EVENT_SAMPLE, scene.time_ns, .sample = {.stack = 3});
    EMIT(sink, EVENT_CALL_NAME, 0,
         .call_name = {1, 0, CALL_NAME_NATIVE, 0, "_ZN2vm3runEv", "", "/lib/libvm.so"});
    EMIT(sink, EVENT_CALL_NAME, 0, .call_name = {2, 0, CALL_NAME_FUNCTION, 3, "f", "a.duo", ""});
    EMIT(sink, EVENT_CALL_NAME, 0, .call_name = {3, 0, CALL_NAME_FUNCTION, 9, "f", "a.duo", ""});
    add_path(sink, (struct call_path_event){.id = 1}, 0, 0);
    add_path(sink, (struct call_path_event){2, 1, 1, 0}, 1, 0);
    add_path(sink, (struct call_path_event){3, 2, 2, 0}, 2, 0);
    add_path(sink, (struct call_path_event){4, 2, 3, 0}, 4, 0);

    struct profile *profile = scene_profile(&scene);
    uint32_t leaf = profile->samples.items[0].stack, caller = profile->stacks.items[leaf].parent;
    const struct function *functions = profile->functions.items;
    assert_ptr_equal(function_of_path(&scene, 2), &functions[stack_function(profile, caller)]);
    assert_ptr_equal(function_of_path(&scene, 3), &functions[stack_function(profile, leaf)]);
    assert_ptr_not_equal(function_of_path(&scene, 3), function_of_path(&scene, 4));
    assert_string_equal(folded(&scene, METRIC_CALLS), "vm::run 1\nvm::run;f 6\n");
    profile_split_by_line(profile);
    assert_contains(folded(&scene, METRIC_CALLS), ";f (a.duo:9) 4\n");
}

TEST(an_address_without_a_symbol_is_no_name)
{
    SCENE(scene);
    add_name(scene.sink, 1, CALL_NAME_NATIVE, "[vm+0x40]");
    add_name(scene.sink, 2, CALL_NAME_FUNCTION, "[a;b]");
    for (uint32_t id = 1; id <= 3; id++)
        add_path(scene.sink, (struct call_path_event){id, id - 1, id - 1, 0}, id == 3, 0);
    assert_string_equal(folded(&scene, METRIC_CALLS), "[vm+0x40];_[a:b] 1\n");
}

TEST(paths_keep_their_frames_when_inlined_ones_are_dropped)
{
    SCENE(scene);
    const struct code_details details = {"", "", .inlines = &(struct inlined_call){"g", .file = ""},
                                         1, &(uint32_t){1}};
    EMIT(scene.sink, EVENT_CODE_LOAD, 1,
         .load = {0, 0x10, 1, "f", .lines = &(struct source_line){0, 1, ""}, 1,
                  .details = &details});
    scene_sample(&scene, "?", 1);
    trace_two_threads(scene.sink);
    assert_string_equal(folded(&scene, METRIC_SAMPLES), "f;g 1\n");
    profile_drop_inlined(scene.profile);
    assert_string_equal(folded(&scene, METRIC_CALLS),
                        "main 2\nmain;work 10\nmain;work;leaf 500\nmain;leaf 4\n");
}

TEST(what_was_lost_becomes_a_gap)
{
    SCENE(scene);
    struct event_sink *sink = scene.sink;
    add_name(sink, MAIN, CALL_NAME_FUNCTION, "main");
    add_name(sink, UINT32_MAX, CALL_NAME_FUNCTION, "late");
    add_path(sink, (struct call_path_event){.id = ROOT}, 0, 0);
    add_path(sink, (struct call_path_event){2, ROOT, 77, 0}, 8, 0);
    add_path(sink, (struct call_path_event){900, 899, MAIN, 55}, 4, 0);
    add_path(sink, (struct call_path_event){901, 900, UINT32_MAX, 55}, 2, 0);
    add_path(sink, (struct call_path_event){902, 902, MAIN, 55}, 1, 0);
    EMIT(sink, EVENT_CALL_COUNTS, 0, .call_counts = {899, .entries = {30, 3}});
    EMIT(sink, EVENT_ALLOCATIONS, 0, .allocations = {901, MAIN, .count = 1});
    assert_string_equal(folded(&scene, METRIC_CALLS),
                        "[unknown] 8\n[cut];main 5\n[cut];main;late 2\n");
    assert_string_equal(scene.profile->calls.types.items[0], "[unknown]");
    assert_contains(scene.profile->notes.items[0].text, "skipped 33 more traced calls");
}

TEST(a_deep_recursion_is_shortened_only_where_it_would_be_huge)
{
    enum { DEPTH = 100000 };
    SCENE(scene);
    trace_two_threads(scene.sink);
    for (uint32_t i = 0; i < DEPTH; i++)
        add_path(scene.sink,
                 (struct call_path_event){NEXT_PATH + i, NEXT_PATH + i - 1, i % 2 ? LEAF : WORK, 2},
                 1, i < 2000);
    assert_contains(folded(&scene, METRIC_CALLS), ";work;leaf;[deeper];leaf 49501\n");
    assert_int_equal(warnings, 1);
    assert_null(strstr(folded(&scene, METRIC_TIME), "[deeper]"));
    assert_int_equal(warnings, 0);
    assert_string_equal(folded_to(&scene, METRIC_CALLS, 1),
                        "main 2\nmain;[deeper];leaf 50500\nmain;[deeper];work 50000\nmain;work 10\n"
                        "main;leaf 4\n");
    assert_int_equal(warnings, 0);
}

/* Small numbers often refer to something, and large ones take every byte of their field. */
static uint64_t any_number(uint64_t *seed)
{
    return random_below(seed, 4) ? random_below(seed, 12) : hash_u64(*seed);
}

static struct event any_event(uint64_t *seed)
{
    uint64_t n[8];
    uint32_t id[4];
    for (size_t i = 0; i < COUNT_OF(n); i++)
        n[i] = any_number(seed);
    for (size_t i = 0; i < COUNT_OF(id); i++)
        id[i] = (uint32_t)any_number(seed);
    const struct event events[] = {
        {EVENT_CALL_NAME, .call_name = {id[0], id[1], id[2] % 6, id[3], "f\xff", "a.c", ""}},
        {EVENT_CALL_PATH, .call_path = {id[0], id[1], id[2], id[3]}},
        {EVENT_CALL_COUNTS,
         .call_counts = {id[0], {n[0], n[1], n[2], n[3]}, n[4], n[5], n[6], n[7]}},
        {EVENT_CALL_THREAD,
         .call_thread = {id[0], id[1], id[2], id[3] % 4, n[0], n[1], n[2], n[3], n[4], n[5], n[6]}},
        {EVENT_CALL_MOMENT, .innermost_path = id[0]},
        {EVENT_FOLDED_TOTAL, .folded_total = {id[0], id[1], n[0], n[1]}},
        {EVENT_ALLOCATIONS, .allocations = {id[0], id[1], n[0], n[1], n[2], n[3], n[4]}},
        {EVENT_DEALLOCATIONS, .deallocations = {id[0], id[1], {n[0], n[1], n[2]}}},
        {EVENT_GC, .gc = {id[0], id[1], n[0], n[1], n[2], n[3], n[4], n[5]}},
    };
    struct event event = events[random_below(seed, COUNT_OF(events))];
    event.time_ns = any_number(seed);
    return event;
}

static void assert_same_event(const struct event *a, const struct event *b)
{
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->time_ns, b->time_ns);
    if (a->kind == EVENT_CALL_NAME) {
        assert_memory_equal(&a->call_name, &b->call_name, offsetof(struct call_name_event, name));
        assert_string_equal(a->call_name.name, b->call_name.name);
        assert_string_equal(a->call_name.file, b->call_name.file);
        assert_string_equal(a->call_name.library, b->call_name.library);
    } else if (a->kind == EVENT_CALL_COUNTS) { /* It alone has padding. */
        assert_int_equal(a->call_counts.path, b->call_counts.path);
        assert_memory_equal(a->call_counts.entries, b->call_counts.entries,
                            sizeof a->call_counts - offsetof(struct call_counts_event, entries));
    } else {
        static const size_t sizes[] = {
            [EVENT_CALL_PATH] = sizeof a->call_path,
            [EVENT_CALL_THREAD] = sizeof a->call_thread,
            [EVENT_CALL_MOMENT] = sizeof a->innermost_path,
            [EVENT_FOLDED_TOTAL] = sizeof a->folded_total,
            [EVENT_ALLOCATIONS] = sizeof a->allocations,
            [EVENT_DEALLOCATIONS] = sizeof a->deallocations,
            [EVENT_GC] = sizeof a->gc,
        };
        assert_memory_equal(&a->gc, &b->gc, sizes[a->kind]);
    }
}

TEST(every_event_comes_out_of_a_file_as_it_went_in)
{
    enum { EVENTS = 3000 };
    AUTO(close) int fd = memfd_create("profile", 0);
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct event_sink *sink = jbp_writer_sink(writer);
    for (uint64_t i = 0, seed = 1; i < EVENTS; i++) {
        struct event event = any_event(&seed);
        sink->emit(sink, &event);
        if (i % 700 == 0)
            assert_int_equal(jbp_writer_flush(writer), 0);
    }
    assert_int_equal(jbp_writer_finish(writer), 0);

    AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
    CLEANUP(collector_free) struct collector seen = collector_new();
    const char *format;
    assert_null(source_read(path, &seen.sink, &format));
    assert_int_equal(seen.events.count, EVENTS);
    uint64_t seed = 1;
    VEC_FOR (event, seen.events) {
        struct event written = any_event(&seed);
        assert_same_event(event, &written);
    }
}

TEST(events_that_make_no_sense_still_make_a_sound_profile)
{
    for (uint64_t round = 1; round <= 40; round++) {
        SCENE(scene);
        uint64_t seed = round;
        if (round % 2)
            trace_two_threads(scene.sink);
        for (int i = 0; i < 400; i++) {
            struct event event = any_event(&seed);
            scene.sink->emit(scene.sink, &event);
        }
        const struct profile *profile = scene_profile(&scene);
        const struct calls *calls = &profile->calls;
        VEC_FOR (path, calls->paths)
            assert_true(path->stack < profile->stacks.count &&
                        path->thread < profile->threads.count);
        VEC_FOR (made, calls->allocations)
            assert_true(made->path < calls->paths.count && made->type < calls->types.count);
        VEC_FOR (thread, calls->threads)
            assert_true(thread->facts.origin == NO_ID || thread->facts.origin < calls->paths.count);
        folded(&scene, METRIC_CALLS);
        assert_int_equal(scene.selection->count, calls->call_count);
    }
}

TEST_MAIN(cmocka_unit_test(each_metric_weighs_the_same_paths),
          cmocka_unit_test(the_default_is_samples_then_time_then_calls),
          cmocka_unit_test(threads_processes_and_names_filter_paths),
          cmocka_unit_test(what_cannot_be_selected_is_explained),
          cmocka_unit_test(figures_add_up_before_the_overhead_is_taken_out),
          cmocka_unit_test(a_path_has_one_row_for_each_of_few_or_many_types),
          cmocka_unit_test(threads_runs_and_moments_are_put_in_order),
          cmocka_unit_test(folded_totals_are_shares_of_the_corrected_time),
          cmocka_unit_test(traced_and_sampled_code_share_their_functions),
          cmocka_unit_test(an_address_without_a_symbol_is_no_name),
          cmocka_unit_test(paths_keep_their_frames_when_inlined_ones_are_dropped),
          cmocka_unit_test(what_was_lost_becomes_a_gap),
          cmocka_unit_test(a_deep_recursion_is_shortened_only_where_it_would_be_huge),
          cmocka_unit_test(every_event_comes_out_of_a_file_as_it_went_in),
          cmocka_unit_test(events_that_make_no_sense_still_make_a_sound_profile))
