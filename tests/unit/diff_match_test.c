#include "diff_fixture.h"

/* `functions` are separated by '|'. The first gets `first` samples, and each next one more. */
static void sample_each(struct scene *scene, const char *functions, unsigned first)
{
    AUTO(free) char *copy = xstrdup(functions);
    for (char *rest = copy, *function; (function = strsep(&rest, "|"));)
        scene_sample(scene, function, first++);
}

/* `expected` has, for each old function, the number from 1 of the new one that it is, or '-'. */
static void assert_matches(const char *old_functions, const char *new_functions,
                           const char *expected)
{
    SCENE(old);
    SCENE(new);
    sample_each(&old, old_functions, 1);
    sample_each(&new, new_functions, 1);
    JUDGED(judged, &old, &new);
    char found[16] = {0};
    for (size_t i = 0; i < judged.comparison.row_count; i++) {
        const struct row_side *on = judged.comparison.rows[i].on;
        if (on[SIDE_OLD].amount[MEASURE_SELF])
            found[on[SIDE_OLD].amount[MEASURE_SELF] - 1] =
                "-123456789"[on[SIDE_NEW].amount[MEASURE_SELF]];
    }
    assert_string_equal(found, expected);
}

TEST(a_function_is_itself_on_another_line_and_in_another_tier)
{
    assert_matches("JS:*f /a/x.js:4:1|JS:*g /a/x.js:9:1", "JS:~g /a/x.js:4:1|JS:^f /a/x.js:30:7",
                   "21");
}

TEST(another_checkout_keeps_files_of_one_name_apart)
{
    assert_matches("JS:*f /old/a/index.js:1:1|JS:*f /old/b/index.js:1:1",
                   "JS:*f /ci/new/b/index.js:1:1|JS:*f /ci/new/a/index.js:1:1", "21");
}

TEST(a_renamed_file_is_known_by_its_functions)
{
    assert_matches("JS:*f /a/fast.js:1:1|JS:*g /a/fast.js:2:1",
                   "JS:*g /a/slow.js:2:1|JS:*f /a/slow.js:1:1", "21");
}

TEST(one_name_in_two_files_is_two_functions)
{
    assert_matches("JS:*f /a/x.js:1:1|JS:*g /a/x.js:5:1|JS:*h /a/y.js:5:1",
                   "JS:*f /a/y.js:1:1|JS:*g /a/x.js:5:1|JS:*h /a/y.js:5:1", "-23");
}

TEST(an_anonymous_function_is_not_the_one_that_moved_to_its_line)
{
    assert_matches("JS:* /a/x.js:10:5|JS:* /a/x.js:12:5", "JS:* /a/x.js:12:5|JS:* /a/x.js:14:5",
                   "12");
}

TEST(anonymous_functions_shift_with_their_neighbours)
{
    assert_matches("JS:*f /a/x.js:1:1|JS:* /a/x.js:10:5|JS:* /a/x.js:20:5|JS:*g /a/x.js:40:1",
                   "JS:*f /a/x.js:11:1|JS:* /a/x.js:30:5|JS:* /a/x.js:35:5|JS:*g /a/x.js:50:1",
                   "1-24");
}

TEST(an_added_anonymous_function_leaves_the_others_matched)
{
    assert_matches("JS:* /a/x.js:10:5|JS:* /a/x.js:20:5|JS:*g /a/x.js:40:1",
                   "JS:* /a/x.js:10:5|JS:* /a/x.js:15:5|JS:* /a/x.js:23:5|JS:*g /a/x.js:43:1",
                   "134");
}

TEST(an_address_in_a_name_is_ignored_where_that_is_safe)
{
    assert_matches("A$$Lambda/0x00007f01.run|B$$Lambda/0x00007f02.run|B$$Lambda/0x00007f03.run",
                   "A$$Lambda/0x00007e11.run|B$$Lambda/0x00007e12.run|B$$Lambda/0x00007e13.run",
                   "1--");
}

TEST(functions_that_cannot_be_told_apart_are_neither_new_nor_gone)
{
    SCENE(old);
    SCENE(new);
    for (int i = 0; i < 500; i++) {
        sample_each(&old, "f|L/0x00007f02|L/0x00007f03", 1);
        sample_each(&new, "f|L/0x00007e12|L/0x00007e13", 1);
    }
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "");
}

TEST_MAIN(cmocka_unit_test(a_function_is_itself_on_another_line_and_in_another_tier),
          cmocka_unit_test(another_checkout_keeps_files_of_one_name_apart),
          cmocka_unit_test(a_renamed_file_is_known_by_its_functions),
          cmocka_unit_test(one_name_in_two_files_is_two_functions),
          cmocka_unit_test(an_anonymous_function_is_not_the_one_that_moved_to_its_line),
          cmocka_unit_test(anonymous_functions_shift_with_their_neighbours),
          cmocka_unit_test(an_added_anonymous_function_leaves_the_others_matched),
          cmocka_unit_test(an_address_in_a_name_is_ignored_where_that_is_safe),
          cmocka_unit_test(functions_that_cannot_be_told_apart_are_neither_new_nor_gone))
