#include "scene.h"

#include "report/top_rows.h"

#define FAST "JS:*hot /srv/app.js:4:1"
#define SLOW "JS:~hot /srv/app.js:4:1"

TEST(recursion_counts_once_in_a_total)
{
    SCENE(scene);
    scene_sample(&scene, "main|a|b|a|b|a", 5);
    scene_sample(&scene, "main|b|a|c", 2);
    scene_sample(&scene, "main", 1);
    ASSERT_ROWS(&scene, "a 5/7, c 2/2, main 1/8, b 0/7");
    ASSERT_ROWS(&scene, "main 1/8, a 5/7", .sort = SORT_BY_TOTAL, .limit = 2);
    ASSERT_ROWS(&scene, "a 5/7, main 1/8, b 0/7", .min_percent = 50);
}

TEST(totals_equal_a_count_of_each_stack_by_itself)
{
    enum { FUNCTIONS = 12 };
    SCENE(scene);
    uint64_t seed = 7, self[FUNCTIONS] = {0}, total[FUNCTIONS] = {0};
    for (int round = 0; round < 2000; round++) {
        char frames[32] = {0};
        size_t depth = 1 + random_below(&seed, 14);
        for (size_t i = 0; i < depth; i++) {
            frames[2 * i] = (char)('a' + random_below(&seed, MIN(i + 2, FUNCTIONS)));
            frames[2 * i + 1] = '|';
        }
        scene.root = (enum stack_root)random_below(&seed, STACK_ROOT_COUNT);
        scene_sample(&scene, frames, 1);
        self[frames[2 * depth - 2] - 'a']++;
        for (int i = 0; i < FUNCTIONS; i++)
            total[i] += strchr(frames, 'a' + i) != NULL;
    }
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(scene_select(&scene), BY_FUNCTION);
    assert_int_equal(ranking.rows.count, FUNCTIONS);
    VEC_FOR (row, ranking.rows) {
        const char *name = scene.profile->functions.items[row->key].name;
        assert_int_equal(row->self, self[*name - 'a']);
        assert_int_equal(row->total, total[*name - 'a']);
        AUTO(free) char *top = xformat("%s %d/%d", name, (int)row->self, (int)row->total);
        ASSERT_ROWS(&scene, top, .callers_of = name, .limit = 1);
    }
}

TEST(bodies_add_up_and_can_be_told_apart)
{
    SCENE(scene);
    scene_sample(&scene, SLOW "|" FAST, 23);
    scene_sample(&scene, SLOW, 2);
    ASSERT_ROWS(&scene, "hot 25/25");
    ASSERT_ROWS(&scene, "hot 23/23, hot 2/25", .grouping = BY_BODY);
    ASSERT_ROWS(&scene, "optimized 23/23, interpreted 2/25", .grouping = BY_TIER);
    ASSERT_ROWS(&scene, "Node 25/25", .grouping = BY_LIBRARY);
    assert_string_equal(REPORT(&scene, .limit = DEFAULT_LIMIT),
                        "demo app\n"
                        "25 samples in 24ms, 100.0% named, 100.0% whole stacks\n\n"
                        "  Self  Time   Total  Time  Function  Tier           Place\n"
                        "100.0%  25ms  100.0%  25ms  hot       optimized 92%  /srv/app.js:4\n");
}

TEST(the_summary_counts_what_is_missing)
{
    SCENE(scene);
    scene_sample(&scene, "?|a", 5);
    scene.root = ROOT_OWN_STACK;
    scene_sample(&scene, "a|?", 4);
    scene.root = ROOT_CUT;
    scene_sample(&scene, "a", 1);
    EMIT(scene.sink, EVENT_SAMPLES_LOST, scene.time_ns, .lost_count = 1200);
    AUTO(free) char *summary = report_summary(scene_select(&scene));
    assert_string_equal(summary, "10 samples in 10ms, 60.0% named, 90.0% whole stacks, 1,200 lost");
}

static void sample_three_threads(struct scene *scene)
{
    scene_sample(scene, "main|parse|lex", 10);
    scene->thread = 1;
    scene_sample(scene, "main|run", 20);
    scene->thread = 2;
    scene_sample(scene, "main|reParse", 5);
}

TEST(filters_keep_threads_processes_times_and_names)
{
    SCENE(scene);
    sample_three_threads(&scene);
    ASSERT_ROWS(&scene, "worker-10 20/20, worker-1 10/10, child 5/5", .grouping = BY_THREAD);
    ASSERT_ROWS(&scene, "demo 30/30, child 5/5", .grouping = BY_PROCESS);
    const struct {
        struct sample_filter filter;
        uint64_t count;
    } cases[] = {
        {{.thread = "worker-1"}, 10}, {{.thread = "work"}, 30},
        {{.thread = "101"}, 20},      {{.pid = 200}, 5},
        {{.name = "r*e"}, 5},         {{.from_ns = 8 * NS_PER_MS, .to_ns = 11 * NS_PER_MS}, 3},
        {{"parse", .pid = 100}, 10},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene.filter = cases[i].filter;
        assert_int_equal(scene_select(&scene)->count, cases[i].count);
    }
    scene.filter = (struct sample_filter){.name = "parse"};
    ASSERT_ROWS(&scene, "reParse 5/5, parse 0/10");
    assert_contains(REPORT(&scene, .limit = 1), "14.3%");
}

TEST(a_filter_that_keeps_nothing_is_named)
{
    SCENE(scene);
    sample_three_threads(&scene);
    const struct {
        struct sample_filter filter;
        const char *message;
    } cases[] = {
        {{.name = "absent"}, "no sampled function matches 'absent'"},
        {{.thread = "child", .pid = 100}, "no thread matches 'child'"},
        {{.pid = 7}, "process 7"},
        {{.from_ns = NS_PER_S}, "span of time"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene.filter = cases[i].filter;
        AUTO(error_free) struct error *error = scene_try_select(&scene);
        assert_contains(error ? error->what : "", cases[i].message);
    }
}

TEST(every_view_fits_a_terminal_and_a_file_gets_whole_names)
{
    SCENE(scene);
    const char *name = "とても長い関数の名前とても長い関数の名前とても長い関数の名前とても長い名前";
    AUTO(free) char *frames = xformat("JS:*%s /a/very/long/path/to/the/source/文件.js:4:1|x", name);
    scene_sample(&scene, frames, 3);
    scene_sample(&scene, "main|\033[31mred\n", 1);
    const struct report_options views[] = {
        {0}, {.grouping = BY_BODY}, {.grouping = BY_THREAD}, {.is_tree = true}, {.callers_of = "x"},
    };
    assert_contains(scene_report(&scene, views[0]), name);
    assert_contains(scene.printed, "\\x1b[31mred\\n");
    for (size_t width = 20; width < 140; width++) {
        scene.terminal = (struct terminal){.width = width, .has_unicode = width % 2};
        for (size_t i = 0; i < COUNT_OF(views); i++) {
            scene_report(&scene, views[i]);
            for (char *rest = scene.printed, *line; (line = strsep(&rest, "\n"));)
                assert_in_range(text_width(line), 0, width);
        }
    }
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(the_top_rows_are_those_of_a_full_sort)
{
    uint64_t seed = 3;
    for (size_t limit = 1; limit < 120; limit++) {
        uint64_t all[100], top[100];
        for (size_t i = 0; i < COUNT_OF(all); i++)
            all[i] = top[i] = limit % 2 ? random_below(&seed, 60) : 100 - i;
        qsort(all, COUNT_OF(all), sizeof *all, ascending);
        size_t kept = keep_top(top, COUNT_OF(top), sizeof *top, limit, ascending);
        assert_int_equal(kept, MIN(limit, COUNT_OF(all)));
        assert_memory_equal(top, all, kept * sizeof *all);
    }
}

TEST_MAIN(cmocka_unit_test(recursion_counts_once_in_a_total),
          cmocka_unit_test(totals_equal_a_count_of_each_stack_by_itself),
          cmocka_unit_test(bodies_add_up_and_can_be_told_apart),
          cmocka_unit_test(the_summary_counts_what_is_missing),
          cmocka_unit_test(filters_keep_threads_processes_times_and_names),
          cmocka_unit_test(a_filter_that_keeps_nothing_is_named),
          cmocka_unit_test(every_view_fits_a_terminal_and_a_file_gets_whole_names),
          cmocka_unit_test(the_top_rows_are_those_of_a_full_sort))
