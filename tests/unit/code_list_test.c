#include "scene.h"

#include "report/code/code.h"

static const char *list(struct scene *scene, struct code_options options)
{
    options.view = CODE_LOADS;
    assert_null(code_report_print(scene_profile(scene), &options, scene_start_printing(scene)));
    return scene_printed(scene);
}

static void load_three(struct scene *scene)
{
    scene_sample(scene, "JS:*hot /a.js:4:1", 3);
    EMIT(scene->sink, EVENT_CODE_LOAD, scene->time_ns, .load = {0, 0x9000, 8, .name = "cold"});
    EMIT(scene->sink, EVENT_CODE_LOAD, scene->time_ns + NS_PER_MS,
         .load = {0, 0x100, 16, .name = "late\xff\033"});
}

TEST(json_has_every_load_in_order)
{
    SCENE(scene);
    load_three(&scene);
    list(&scene, (struct code_options){.is_json = true});
    assert_int_equal(json_array_size(scene_printed_json(&scene)), 3);
    assert_contains(
        scene.printed,
        "[\n{\"id\": 0, \"name\": \"JS:*hot /a.js:4:1\", \"address\": \"0x100\", "
        "\"size\": 256, \"pid\": 100, \"time_ns\": 0, \"end_ns\": 4000000, "
        "\"is_replaced\": true, "
        "\"is_unloaded\": false, \"tier\": \"optimized\", \"function_id\": 0, "
        "\"function\": \"hot\", "
        "\"file\": \"/a.js\", \"line\": 4, \"column\": 1, \"library\": \"Node\", "
        "\"is_named\": true, \"unit\": \"function\", \"is_compile\": true, "
        "\"is_osr\": false, \"parent\": null, \"line_entries\": 0, \"self_samples\": 3, "
        "\"total_samples\": 3},\n");
    assert_contains(scene.printed, "\"late\\uFFFD\\u001B\"");
}

TEST(a_short_list_keeps_the_sampled_and_then_the_latest)
{
    SCENE(scene);
    load_three(&scene);
    const char *text = list(&scene, (struct code_options){.limit = 2});
    assert_contains(text, "0.000s  0.004s   256        3  hot");
    assert_contains(text, "late\\xff\\x1b");
    assert_contains(text, "1 less sampled load left out");
    text = list(&scene, (struct code_options){.name = "COLD"});
    assert_contains(text, "cold");
    assert_null(strstr(text, "hot"));
}

TEST_MAIN(cmocka_unit_test(json_has_every_load_in_order),
          cmocka_unit_test(a_short_list_keeps_the_sampled_and_then_the_latest))
