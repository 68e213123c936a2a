#include "support.h"

#define CODE at(0x10000)

static void assert_refused(const struct jb_code_opts *opts, int error)
{
    int64_t id = jb_code_load("earlier", CODE, 16, NULL);
    assert_int_equal(jb_code_load("refused", CODE, 16, opts), -error);
    assert_true(is_named(CODE, "earlier"));
    assert_int_equal(jb_code_unload(id), 0);
}

TEST(a_load_needs_a_name_and_a_range)
{
    assert_int_equal(jb_code_load(NULL, CODE, 1, NULL), -EINVAL);
    assert_int_equal(jb_code_load("f", NULL, 1, NULL), -EINVAL);
    assert_int_equal(jb_code_load("f", CODE, 0, NULL), -EINVAL);
    assert_int_equal(jb_code_load("f", CODE, SIZE_MAX, NULL), -EINVAL);
    assert_int_equal(jb_code_load("f", CODE, (size_t)1 << 32, NULL), -E2BIG);
    assert_true(is_named(CODE, NULL));
}

TEST(details_that_do_not_fit_are_refused_and_change_nothing)
{
    assert_refused(OPTS(.line_count = 1), EINVAL);
    assert_refused(OPTS(.inline_count = 1), EINVAL);
    assert_refused(OPTS(.note_count = 1), EINVAL);
    assert_refused(OPTS(.unwind_step_count = 1), EINVAL);
    assert_refused(OPTS(.eh_frame_size = 1), EINVAL);
    assert_refused(OPTS(.lines = &(struct jb_line){.offset = 17}, .line_count = 1), EINVAL);
    assert_refused(OPTS(.lines = &(struct jb_line){.inlined = 1}, .line_count = 1), EINVAL);
    assert_refused(OPTS(.notes = &(struct jb_note){.offset = 17}, .note_count = 1), EINVAL);
    assert_refused(OPTS(.inlines = &(struct jb_inline){.line = 1}, .inline_count = 1), EINVAL);
    assert_refused(OPTS(.inlines = &(struct jb_inline){.name = "its own caller", .caller = 1},
                        .inline_count = 1),
                   EINVAL);
    assert_refused(OPTS(.lines = &(struct jb_line){0}, .line_count = SIZE_MAX), E2BIG);
    assert_refused(OPTS(.flags = 1U << 31), E2BIG);
}

TEST(details_end_at_64_mib)
{
    enum { LIMIT = 64 << 20 };
    char *text = memset(calloc(LIMIT + 1, 1), 'x', LIMIT);
    assert_refused(OPTS(.file = text), E2BIG);
    int64_t id = jb_code_load("large", CODE, 16, OPTS(.file = text + 100));
    assert_true(is_named(CODE, "large"));
    assert_int_equal(jb_code_unload(id), 0);
    free(text);
}

TEST(an_older_callers_options_are_read_only_as_far_as_they_go)
{
    struct jb_code_opts opts;
    memset(&opts, 0xff, sizeof opts);
    opts.size = offsetof(struct jb_code_opts, file);
    opts.tier = "old";
    int64_t id = jb_code_load("f", CODE, 16, &opts);
    struct jb_frame frame;
    char text[64];
    assert_int_equal(jb_lookup(CODE, &frame, 1, text, sizeof text), 1);
    assert_string_equal(frame.tier, "old");
    assert_string_equal(frame.file, "");
    assert_int_equal(jb_code_unload(id), 0);
    opts.size = 0;
    assert_refused(&opts, EINVAL);
    opts.size = offsetof(struct jb_code_opts, tier) + 4; /* Half a pointer. */
    assert_refused(&opts, EINVAL);
}

TEST(a_newer_callers_options_are_taken_unless_a_new_field_is_set)
{
    struct {
        struct jb_code_opts known;
        uint64_t later[2];
    } opts = {.known.size = sizeof opts};
    assert_int_equal(jb_code_unload(jb_code_load("f", CODE, 16, &opts.known)), 0);
    opts.later[1] = UINT64_C(1) << 63;
    assert_refused(&opts.known, E2BIG);
}

TEST(an_id_is_not_mistaken_for_that_of_later_code)
{
    int64_t old = jb_code_load("old", CODE, 16, NULL), id = jb_code_load("new", CODE, 16, NULL);
    assert_int_equal(jb_code_unload(id), 0);
    int64_t live = jb_code_load("live", CODE, 16, NULL);
    const int64_t unknown[] = {old, id, 0, -ENOMEM, INT64_MAX, INT64_MIN, INT64_C(1) << 32, 999999};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++) {
        assert_int_equal(jb_code_unload(unknown[i]), -ENOENT);
        assert_int_equal(jb_code_move(unknown[i], CODE), -ENOENT);
        assert_int_equal(jb_code_patch(unknown[i], 0, NULL, 1), -ENOENT);
    }
    assert_int_equal(jb_code_unload(live), 0);
}

TEST(a_patch_must_lie_in_the_code)
{
    int64_t id = jb_code_load("f", CODE, 16, NULL);
    assert_int_equal(jb_code_patch(id, 15, NULL, 1), 0);
    assert_int_equal(jb_code_patch(id, 15, NULL, 2), -EINVAL);
    assert_int_equal(jb_code_patch(id, 0, NULL, 0), -EINVAL);
    assert_int_equal(jb_code_patch(id, 2, NULL, SIZE_MAX), -EINVAL);
    assert_int_equal(jb_code_patch(id, SIZE_MAX, NULL, 2), -EINVAL);
    assert_int_equal(jb_code_unload(id), 0);
}

TEST(the_other_calls_refuse_bad_arguments)
{
    struct jb_frame frame;
    assert_int_equal(jb_lookup(CODE, NULL, 1, NULL, 0), -EINVAL);
    assert_int_equal(jb_lookup(CODE, &frame, 0, NULL, 0), -EINVAL);
    assert_int_equal(jb_lookup(CODE, &frame, 1, NULL, 1), -EINVAL);
    assert_int_equal(jb_batch_end(), -EINVAL);
    assert_int_equal(jb_listener_add(NULL, NULL, 0), -EINVAL);
    assert_int_equal(jb_listener_remove(1), -ENOENT);
    assert_int_equal(jb_enable(NULL), -EINVAL);
    assert_int_equal(jb_disable("journa"), -EINVAL);
    assert_int_equal(jb_sink_status(NULL), -EINVAL);
    assert_int_equal(jb_sink_status("journal,jitdump"), -EINVAL);
    assert_int_equal(jb_enable("journal,nonsense"), -EINVAL);
    assert_int_equal(jb_sink_status("journal"), 0);
}

TEST(a_sink_that_cannot_open_keeps_its_error_and_leaves_errno_alone)
{
    enter_scratch_directory();
    setenv("JITBEACON_DIR", "missing", 1);
    errno = EDOM;
    assert_int_equal(jb_enable("journal"), -ENOENT);
    assert_int_equal(jb_sink_status("journal"), -ENOENT);
    assert_int_equal(errno, EDOM);
    assert_int_equal(jb_wanted(), 0);

    unsetenv("JITBEACON_DIR");
    assert_int_equal(jb_enable(" Journal ,\n"), 0);
    assert_int_equal(jb_sink_status("journal"), 1);
    assert_true(jb_wanted() & JB_WANT_NOTES);
    assert_int_equal(jb_disable("journal"), 0);
    assert_int_equal(jb_wanted(), 0);
    leave_scratch_directory();
}

TEST_MAIN(cmocka_unit_test(a_load_needs_a_name_and_a_range),
          cmocka_unit_test(details_that_do_not_fit_are_refused_and_change_nothing),
          cmocka_unit_test(details_end_at_64_mib),
          cmocka_unit_test(an_older_callers_options_are_read_only_as_far_as_they_go),
          cmocka_unit_test(a_newer_callers_options_are_taken_unless_a_new_field_is_set),
          cmocka_unit_test(an_id_is_not_mistaken_for_that_of_later_code),
          cmocka_unit_test(a_patch_must_lie_in_the_code),
          cmocka_unit_test(the_other_calls_refuse_bad_arguments),
          cmocka_unit_test(a_sink_that_cannot_open_keeps_its_error_and_leaves_errno_alone))
