/* What the exports hold. tests/e2e/test_export.py opens them in their own readers. */
#include "scene.h"

#include "report/export/tracks.h"

static unsigned warnings;

static void count_warning(const char *format __attribute__((unused)), ...)
{
    warnings++;
}

static struct export_options options_of(struct scene *scene, size_t depth)
{
    warnings = 0;
    return (struct export_options){.depth = depth,
                                   .warn = count_warning,
                                   .filter = scene->filter,
                                   .profile = scene_profile(scene)};
}

static void write_export(struct scene *scene, __typeof__(export_pprof) *write, size_t depth)
{
    struct export_options options = options_of(scene, depth);
    assert_null(write(scene_select(scene), &options, scene_start_printing(scene)->stream));
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* As "+begun@ms -ended@ms". The caller frees it. */
static char *chrome_spans(struct scene *scene, size_t depth)
{
    write_export(scene, export_chrome, depth);
    json_t *events = json_object_get(scene_printed_json(scene), "traceEvents");
    text_buffer spans = {0};
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        char phase = *text_at(event, "ph");
        AUTO(free)
        char *edge =
            xformat("%s%c%s@%g", spans.count ? " " : "", phase == 'B' ? '+' : '-',
                    text_at(event, "name"), json_number_value(json_object_get(event, "ts")) / 1000);
        if (phase == 'B' || phase == 'E')
            text_append(&spans, span_of(edge));
    }
    return text_end(&spans);
}

static void assert_spans(struct scene *scene, size_t depth, const char *expected)
{
    AUTO(free) char *spans = chrome_spans(scene, depth);
    assert_string_equal(spans, expected);
}

/* Each frame of a recursion has a sample, as each has calls when it is traced. */
static void recurse(struct scene *scene, uint32_t depth)
{
    scene_sample(scene, "again", 1);
    for (uint32_t i = 1; i < depth; i++, scene->time_ns += NS_PER_MS) {
        EMIT(scene->sink, EVENT_STACK, 0, .stack = {scene->stack_count++, .address = 0x100});
        EMIT(scene->sink, EVENT_SAMPLE, scene->time_ns, .sample = {0, .stack = scene->stack_count});
    }
}

TEST(samples_become_spans_that_a_pause_ends)
{
    SCENE(scene);
    scene_sample(&scene, "main|parse", 2);
    scene.time_ns += NS_PER_MS / 4;
    scene_sample(&scene, "main", 1);
    scene.time_ns += 6 * NS_PER_MS + 3 * NS_PER_MS / 4;
    scene_sample(&scene, "main", 1);
    scene.root = ROOT_CUT;
    scene_sample(&scene, "parse", 1);
    assert_spans(&scene, 0,
                 "+main@0 +parse@0 -parse@2 -main@3 +main@10 -main@11 "
                 "+[cut]@11 +parse@11 -parse@12 -[cut]@12");
    scene.filter = (struct sample_filter){.name = "parse", .from_ns = 1, .to_ns = 11 * NS_PER_MS};
    assert_spans(&scene, 0, "+main@1 +parse@1 -parse@2 -main@2");
}

TEST(depth_keeps_the_outermost_frames_and_the_innermost)
{
    SCENE(scene);
    scene_sample(&scene, "a|b|c|d", 1);
    scene_sample(&scene, "a|b", 1);
    assert_spans(&scene, 1, "+a@0 +[deeper]@0 +d@0 -d@1 -[deeper]@1 +b@1 -b@2 -a@2");
}

static void assert_same_totals(struct scene *scene, enum frame_detail detail)
{
    const struct selection *selection = scene_select(scene);
    struct export_options options = options_of(scene, 0);
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(selection, &options, (struct track_wishes){.detail = detail});
    uint64_t left[UINT8_MAX] = {0}; /* Frames, by the first letter of their name. */
    for (size_t i = STACK_ROOT_COUNT; i < scene->profile->stacks.count; i++)
        left[(uint8_t)*scene->profile->functions.items[stack_function(scene->profile, i)].name] +=
            selection->total[i];
    VEC_FOR (track, tracks.all) {
        assert_int_equal(track->total, selection->by_thread[track->thread]);
        track_merge(track);
        VEC_FOR (run, track->runs)
            for (uint32_t at = run->node; at; at = tracks.tree.nodes.items[at].parent)
                left[(uint8_t)*tracks.tree.functions.items[node_frame(&tracks.tree, at)->function]
                         .name] -= run->weight;
    }
    assert_int_equal(tracks.totals[METRIC_SAMPLES], selection->count);
    for (size_t letter = 'a'; letter <= 'z'; letter++)
        assert_int_equal(left[letter], 0);
}

TEST(tracks_hold_what_any_filter_selects)
{
    SCENE(scene);
    uint64_t seed = 8;
    for (int i = 0; i < 600; i++) {
        char frames[] = "?|?|?|?|?|?";
        for (size_t at = 0; at < sizeof frames; at += 2)
            frames[at] = (char)('a' + random_below(&seed, 4));
        frames[1 + 2 * random_below(&seed, 6)] = '\0';
        scene.thread = (uint32_t)random_below(&seed, 3);
        scene.root = (enum stack_root)random_below(&seed, STACK_ROOT_COUNT);
        scene_sample(&scene, frames, 1 + (unsigned)random_below(&seed, 3));
    }
    for (unsigned choice = 0; choice < 32; choice++) {
        scene.filter = (struct sample_filter){.name = choice & 1 ? "c" : NULL,
                                              .thread = choice & 2 ? "worker-1" : NULL,
                                              .pid = choice & 4 ? 100 : 0,
                                              .from_ns = choice & 8 ? 200 * NS_PER_MS : 0,
                                              .to_ns = choice & 16 ? 700 * NS_PER_MS : 0};
        assert_same_totals(&scene, (enum frame_detail)random_below(&seed, DETAIL_ADDRESS + 1));
    }
}

TEST(a_deep_recursion_does_not_take_the_square_of_its_depth)
{
    enum { DEPTH = 16000, BYTES_PER_FRAME = 250 };
    SCENE(scene);
    recurse(&scene, DEPTH);
    __typeof__(export_pprof) *writers[] = {export_speedscope, export_firefox, export_chrome,
                                           export_callgrind, export_pprof};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        write_export(&scene, writers[i], 0);
        scene_printed(&scene);
        assert_in_range(scene.printed_size, 1, DEPTH * BYTES_PER_FRAME);
        assert_int_equal(warnings, writers[i] == export_pprof);
    }
}

TEST(too_many_spans_are_added_up_with_a_warning)
{
    enum { DEPTH = 2000, PAUSES = 2000 };
    SCENE(scene);
    recurse(&scene, DEPTH);
    for (int i = 0; i < PAUSES; i++)
        EMIT(scene.sink, EVENT_SAMPLE, scene.time_ns += 5 * NS_PER_MS,
             .sample = {0, .stack = scene.stack_count});
    AUTO(free) char *spans = chrome_spans(&scene, 0);
    assert_int_equal(warnings, 1);
    assert_true(ends_with(spans, "-again@4000"));
    assert_contains(scene.printed, "worker-1: samples, added up");
}

TEST(callgrind_tells_namesakes_apart_and_counts_a_recursion_once)
{
    SCENE(scene);
    scene_sample(&scene, "JS:*f a.js:1:1|JS:*f a.js:7:1|JS:*f a.js:7:9|JS:*f a.js:1:1", 3);
    write_export(&scene, export_callgrind, 0);
    const char *text = scene_printed(&scene);
    assert_contains(text, "events: Samples InOptimized\nsummary: 3 3\n");
    assert_contains(text, ") f:1\n");
    assert_contains(text, ") f:7\ncalls=1 0 7\n0x100 1 3 3\n");
    assert_contains(text, ") f:7 #2\n");
    assert_contains(text, "calls=1 0 1\n0x300 7 0\n");
}

TEST(code_without_samples_is_a_track_of_compiles)
{
    SCENE(scene);
    EMIT(scene.sink, EVENT_CODE_LOAD, scene.time_ns + NS_PER_MS,
         .load = {1, 0x100, 8, .name = "JS:*f a.js:1:1"});
    write_export(&scene, export_firefox, 0);
    json_t *thread = json_array_get(json_object_get(scene_printed_json(&scene), "threads"), 0);
    assert_string_equal(text_at(thread, "pid"), "200");
    json_t *data = json_object_get(json_object_get(thread, "markers"), "data");
    assert_string_equal(text_at(json_array_get(data, 0), "function"), "f");
    write_export(&scene, export_pprof, 0);
    assert_memory_equal(scene_printed(&scene), "\x1f\x8b", 2);
}

TEST_MAIN(cmocka_unit_test(samples_become_spans_that_a_pause_ends),
          cmocka_unit_test(depth_keeps_the_outermost_frames_and_the_innermost),
          cmocka_unit_test(tracks_hold_what_any_filter_selects),
          cmocka_unit_test(a_deep_recursion_does_not_take_the_square_of_its_depth),
          cmocka_unit_test(too_many_spans_are_added_up_with_a_warning),
          cmocka_unit_test(callgrind_tells_namesakes_apart_and_counts_a_recursion_once),
          cmocka_unit_test(code_without_samples_is_a_track_of_compiles))
