#include "scene.h"

#include "report/export/export.h"
#include "report/top_rows.h"

static const char *folded(struct scene *scene)
{
    assert_null(export_folded(scene_select(scene), &(struct export_options){0},
                              scene_start_printing(scene)->stream));
    return scene_printed(scene);
}

static size_t count_of(const char *text, char wanted)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

/* main, then 5,000 frames that cycle through `period` functions, then leaf. */
static void sample_deep_stack(struct scene *scene, unsigned period)
{
    AUTO(vec) text_buffer frames = {0};
    text_append(&frames, span_of("main|"));
    for (unsigned i = 0; i < 5000; i++) {
        AUTO(free) char *frame = xformat("f%u|", i % period);
        text_append(&frames, span_of(frame));
    }
    text_append(&frames, span_of("leaf"));
    scene_sample(scene, text_end(&frames), 2);
}

TEST(only_branches_are_indented)
{
    SCENE(scene);
    scene_sample(&scene, "main|run|small", 50);
    scene_sample(&scene, "main|run|big|inner", 149);
    scene_sample(&scene, "main|tiny", 1);
    assert_contains(REPORT(&scene, .is_tree = true), "100.0%  200ms         main      generated\n"
                                                     " 99.5%  199ms         run       generated\n"
                                                     " 74.5%  149ms         +-big     generated\n"
                                                     " 74.5%  149ms  74.5%  | inner   generated\n"
                                                     " 25.0%   50ms  25.0%  `-small   generated\n"
                                                     "\nSmall branches are left out");
    assert_contains(REPORT(&scene, .is_tree = true, .limit = NO_LIMIT), "`-tiny");
}

TEST(cycles_fold_but_other_recursion_keeps_its_frames)
{
    SCENE(scene);
    sample_deep_stack(&scene, 2);
    scene_sample(&scene, "eval|f|eval|g", 1);
    ASSERT_ROWS(&scene,
                "main 0/2, .f0 0/2, ..f1 0/2, ...leaf 2/2, eval 0/1, .f 0/1, ..eval 0/1, ...g 1/1",
                .is_tree = true);
    assert_contains(REPORT(&scene, .is_tree = true), "f1 *");
    assert_null(strstr(scene.printed, "left out"));
    assert_int_equal(count_of(folded(&scene), ';'), 5001 + 3);
}

TEST(a_deep_chain_shows_its_ends)
{
    SCENE(scene);
    sample_deep_stack(&scene, 5000);
    assert_in_range(count_of(REPORT(&scene, .is_tree = true), '\n'), 20, 40);
    assert_contains(scene.printed, "... 4,977 frames");
    assert_contains(scene.printed, "leaf");
    assert_contains(REPORT(&scene, .callers_of = "leaf"), "f4996");
    assert_contains(scene.printed, "Only 5 levels shown");
    assert_contains(REPORT(&scene, .callers_of = "leaf", .depth = NO_LIMIT), "main");
    ASSERT_ROWS(&scene, "main 0/2, .f0 0/2", .is_tree = true, .depth = 2);
    REPORT(&scene, .is_tree = true, .is_json = true);
    assert_int_equal(json_array_size(json_object_get(scene_printed_json(&scene), "rows")), 5002);
}

TEST(callers_count_a_sample_under_the_innermost_call)
{
    SCENE(scene);
    scene_sample(&scene, "main|each|visit|each|work", 4);
    scene_sample(&scene, "main|each|each", 2);
    scene_sample(&scene, "main|each_other", 9);
    scene.root = ROOT_CUT;
    scene_sample(&scene, "each", 1);
    ASSERT_ROWS(&scene, "each 3/7, .visit 0/4, ..each 0/4, ...main 0/4, .main 2/2, .[cut] 1/1",
                .callers_of = "each");
    ASSERT_ROWS(&scene, "each_other 9/9, .main 9/9", .callers_of = "other");
}

TEST(folded_lines_merge_by_name_and_mark_cut_stacks)
{
    SCENE(scene);
    scene_sample(&scene, "main|JS:*hot /a.js:4:1", 3);
    scene.thread = 2;
    scene_sample(&scene, "main|JS:~hot /b.js:9:1", 4);
    scene.root = ROOT_CUT;
    scene_sample(&scene, "main|?", 1);
    assert_string_equal(folded(&scene), "main;hot 7\n[cut];main;[unknown] 1\n");
}

TEST(folded_names_cannot_pass_for_the_format)
{
    SCENE(scene);
    scene_sample(&scene, "[cut]|[Symbol.iterator]|a;b 1\nc", 1);
    assert_string_equal(folded(&scene), "_[cut];_[Symbol.iterator];a:b 1\\nc 1\n");
}

TEST_MAIN(cmocka_unit_test(only_branches_are_indented),
          cmocka_unit_test(cycles_fold_but_other_recursion_keeps_its_frames),
          cmocka_unit_test(a_deep_chain_shows_its_ends),
          cmocka_unit_test(callers_count_a_sample_under_the_innermost_call),
          cmocka_unit_test(folded_lines_merge_by_name_and_mark_cut_stacks),
          cmocka_unit_test(folded_names_cannot_pass_for_the_format))
