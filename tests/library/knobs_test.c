#include "knobs_support.h"

#include <math.h>
#include <pthread.h>

static const char *const speeds[] = {"slow", "fast", NULL};

CHILD_TEST(a_bad_declaration_is_refused)
{
    CHECK(jb_knob_declare(NULL) == -EINVAL);
    const struct jb_knob *const bad[] = {
        KNOB(.name = NULL),
        KNOB(.name = ""),
        KNOB(.name = "a b"),
        KNOB(.name = "a", .type = 4),
        KNOB(.name = "a", .flags = 4),
        KNOB(.name = "a", .min = 1),
        KNOB(.name = "a", .max = 1.5),
        KNOB(.name = "a", .max = 1e17),
        KNOB(.name = "a", .max = 1, .default_value = 2),
        KNOB(.name = "a", .type = JB_KNOB_REAL, .max = INFINITY),
        KNOB(.name = "a", .type = JB_KNOB_REAL, .default_value = NAN),
        KNOB(.name = "a", .type = JB_KNOB_CHOICE),
        KNOB(.name = "a", .type = JB_KNOB_CHOICE, .choices = (const char *[]){"x,y", NULL}),
        KNOB(.name = "a", .type = JB_KNOB_CHOICE, .choices = (const char *[]){"x", "x", NULL}),
    };
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        CHECK(jb_knob_declare(bad[i]) == -EINVAL);
    CHECK(jb_sink_status("stats") == 0);
    char name[JBI_KNOB_NAME_BYTES + 1] = "";
    memset(name, 'n', JBI_KNOB_NAME_BYTES);
    CHECK(jb_knob_declare(KNOB(.name = name)) == -E2BIG);
    for (int id = 1; id <= JBI_MAX_KNOBS + 1; id++) {
        snprintf(name, sizeof name, "k%d", id);
        CHECK(jb_knob_declare(KNOB(.name = name)) == (id > JBI_MAX_KNOBS ? -E2BIG : id));
    }
    CHECK(jb_knob_declare(KNOB(.name = "k1")) == -EEXIST && jb_sink_status("stats") == 1);
}

static int refuse_seven(int64_t knob, double value, void *context)
{
    (void)context;
    CHECK(jb_knob_set(knob, 1) == -EDEADLK && jb_bar("from a hook") == 0);
    errno = EIO;
    return value == 7 ? -EBUSY : 0;
}

CHILD_TEST(a_value_must_fit_its_knob_and_please_the_hook)
{
    int64_t id =
        jb_knob_declare(KNOB(.name = "n", .max = 9, .default_value = 3, .on_change = refuse_seven));
    errno = EDOM;
    CHECK(jb_knob_set(id, 10) == -ERANGE && jb_knob_set(id, -INFINITY) == -ERANGE);
    CHECK(jb_knob_set(id, 1.5) == -EINVAL && jb_knob_set(id, NAN) == -EINVAL);
    CHECK(jb_knob_set(id, 7) == -EBUSY && jb_knob_get(id) == 3);
    CHECK(jb_knob_set(id, 9) == 0 && jb_knob_get(id) == 9 && errno == EDOM);
    CHECK(jb_knob_set(id + 1, 0) == -ENOENT && jb_knob_get(id + 1) == 0 && jb_knob_get(-1) == 0);

    id = jb_knob_declare(KNOB(.name = "speed", .type = JB_KNOB_CHOICE, .choices = speeds,
                              .flags = JB_KNOB_AT_START));
    CHECK(jb_knob_set(id, 1) == -EPERM && jb_knob_find("speed") == id &&
          jb_knob_find("s") == -ENOENT);
    struct jb_knob told = {.size = sizeof told};
    CHECK(jb_knob_describe(id, &told) == 0 && told.max == 1 && strcmp(told.help, "") == 0);
    CHECK(strcmp(told.choices[1], "fast") == 0 && !told.choices[2]);
    CHECK(jb_knob_describe(id + 1, &told) == -ENOENT);
}

static void declare_four_and_exit(void)
{
    setenv(JBI_KNOBS_VARIABLE, "on=1, ratio = 0.1 ,,speed=FAST,on=Off,nn=2,n=50", 1);
    setenv(JBI_SUMMARY_VARIABLE, ".", 1);
    jb_knob_declare(KNOB(.name = "n", .min = -1, .max = 9, .default_value = 3));
    jb_knob_declare(KNOB(.name = "ratio", .type = JB_KNOB_REAL, .max = 2.5));
    jb_knob_declare(KNOB(.name = "on", .type = JB_KNOB_BOOLEAN, .default_value = 1,
                         .flags = JB_KNOB_NOT_TUNED));
    jb_knob_declare(KNOB(.name = "speed", .type = JB_KNOB_CHOICE, .choices = speeds));
    const struct jbi_shown_knob *refused = &connect_to_self().page->shown.knobs[0];
    CHECK(refused->refusal == -ERANGE && strcmp(refused->refused_text, "50") == 0);
    CHECK(jb_code_load("f", at(0x1000), 16, NULL) > 0);
    char name[32];
    snprintf(name, sizeof name, "%d.summary", getpid());
    CHECK(symlink(name, "latest") == 0 && chdir("/") == 0);
    exit(0);
}

static void read_latest_summary(char *text, size_t size)
{
    int fd = open("latest", O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0 && read(fd, text, size - 1) > 0 && close(fd) == 0);
}

TEST(the_environment_gives_first_values_and_asks_for_a_summary)
{
    enter_scratch_directory();
    assert_int_equal(run_in_child(declare_four_and_exit), 0);
    char text[1024] = "";
    read_latest_summary(text, sizeof text);
    leave_scratch_directory();
    static const char start[] = "knob\tn\tinteger\t0\t-1\t9\t3\t3\n"
                                "knob\tratio\treal\t0\t0\t2.5\t0\t0.1\n"
                                "knob\ton\tboolean\t2\t0\t1\t1\t0\n"
                                "knob\tspeed\tchoice\t0\t0\t1\t0\t1\tslow\tfast\n"
                                "total\tcompiles\t1\n";
    assert_memory_equal(text, start, sizeof start - 1);
    assert_non_null(strstr(text, "total\tcode_bytes\t16\n"));
}

static void load_one_more_and_exit(void)
{
    CHECK(jb_code_load("child", at(0x2000), 32, NULL) > 0);
    char name[32];
    snprintf(name, sizeof name, "%d.summary", getpid());
    CHECK(symlink(name, "latest") == 0);
    exit(0);
}

static void load_and_fork(void)
{
    setenv(JBI_SUMMARY_VARIABLE, ".", 1);
    jb_knob_declare(KNOB(.name = "n", .max = 9));
    CHECK(jb_code_load("parent", at(0x1000), 16, NULL) > 0);
    CHECK(run_in_child(load_one_more_and_exit) == 0);
}

TEST(the_summary_of_a_forked_child_has_only_its_own_compiles)
{
    enter_scratch_directory();
    assert_int_equal(run_in_child(load_and_fork), 0);
    char text[1024] = "";
    read_latest_summary(text, sizeof text);
    leave_scratch_directory();
    assert_non_null(strstr(text, "total\tcompiles\t1\n"));
    assert_non_null(strstr(text, "total\tcode_bytes\t32\n"));
}

CHILD_TEST(the_latest_of_thousands_of_rules_holds_whether_or_not_it_is_wild)
{
    enum { NAMES = 3000, BEFORE_WILD = 2000 };
    char name[32];
    for (int i = 0; i < NAMES; i++) {
        CHECK(i != BEFORE_WILD || jb_allow("f*7") == 0);
        snprintf(name, sizeof name, i % 2 ? "f%d" : "f%d@a.py", i);
        CHECK(jb_bar(name) == 0);
    }
    CHECK(jb_allow("f0@a.py") == 0); /* It replaces the oldest, so all the others move. */
    for (int i = 0; i < NAMES + 10; i++) {
        snprintf(name, sizeof name, "f%d", i);
        bool is_allowed = i == 0 || i >= NAMES || (i < BEFORE_WILD && i % 10 == 7);
        CHECK(jb_may_compile(name, "/a.py", 1) == is_allowed);
        CHECK(jb_may_compile(name, "/b.py", 1) == (is_allowed || i % 2 == 0));
    }
}

CHILD_TEST(a_pattern_fits_by_name_file_and_line)
{
    static const struct {
        const char *pattern, *name, *file;
        bool fits;
    } cases[] = {
        {"f", "f", NULL, true},
        {"f", "ff", NULL, false},
        {"a*b*c", "abxbc", NULL, true},
        {"a*b", "abc", NULL, false},
        {"?", "é", NULL, true},
        {"op[]", "op[]", NULL, true},
        {"f@a.py", "f", "/src/a.py", true},
        {"f@a.py", "f", "/src/data.py", false},
        {"f@a.py", "f", NULL, false},
        {"*@src/*:7", "g", "/src/a.py", true},
        {"f@a.py:8", "f", "a.py", false},
        {"f@1", "f@1", NULL, true},
        {"f@lib/@x/a.js", "f", "/lib/@x/a.js", true},
        {"f@@x/a.js", "f", "/lib/@x/a.js", true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(jb_allow("*") == 0 && jb_bar(cases[i].pattern) == 0);
        CHECK(jb_may_compile(cases[i].name, cases[i].file, 7) == !cases[i].fits);
    }
    CHECK(jb_bar(NULL) == -EINVAL && jb_bar("") == -EINVAL);
}

static enum jb_verdict bar_line_one(const char *name, const char *file, int line, void *context)
{
    (void)name, (void)file, (void)context;
    CHECK(jb_sink_status("gdb") == 0);
    return line == 1 ? JB_BAR : JB_ABSTAIN;
}

static void ask_about_f(void *answer)
{
    *(int *)answer = jb_may_compile("f", NULL, 0);
}

CHILD_TEST(the_latest_rule_holds_and_then_the_policy)
{
    int answer = -1;
    CHECK(jb_may_compile("f", NULL, 1) && jb_may_compile(NULL, NULL, 0));
    CHECK(jb_policy_set(bar_line_one, NULL) == 0 && jb_rules_hook_set(ask_about_f, &answer) == 0);
    CHECK(!jb_may_compile("f", NULL, 1) && jb_may_compile("f", NULL, 2));
    CHECK(jb_bar("f*") == 0 && answer == 0);
    CHECK(jb_allow("f") == 0 && answer == 1 && jb_may_compile("f", NULL, 1));
    CHECK(jb_bar("f*") == 0 && answer == 0);
    const struct jbi_shown *shown = &connect_to_self().page->shown;
    CHECK(shown->rule_count == 2 && shown->rules_size == 7 && shown->has_policy);
    CHECK(memcmp(shown->rules, "+f\0-f*", 7) == 0);
}

static pthread_barrier_t barrier;
static double applied;

/* The hook that applies 1 does so first, and ends last. */
static int apply_slowly(int64_t knob, double value, void *has_stalled)
{
    (void)knob;
    applied = value;
    if (value == 1 && !*(bool *)has_stalled) {
        *(bool *)has_stalled = true;
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
    }
    return 0;
}

static void *set_to_one(void *unused)
{
    CHECK(jb_knob_set(1, 1) == 0);
    return unused;
}

CHILD_TEST(the_jit_ends_with_the_knobs_value_when_hooks_overlap)
{
    bool has_stalled = false;
    pthread_t thread;
    CHECK(jb_knob_declare(KNOB(.name = "n", .max = 2, .on_change = apply_slowly,
                               .context = &has_stalled)) == 1);
    CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, set_to_one, NULL) == 0);
    pthread_barrier_wait(&barrier);
    CHECK(jb_knob_set(1, 2) == 0 && applied == 2);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_join(thread, NULL) == 0 && applied == jb_knob_get(1));
}

TEST_MAIN(cmocka_unit_test(a_bad_declaration_is_refused),
          cmocka_unit_test(a_value_must_fit_its_knob_and_please_the_hook),
          cmocka_unit_test(the_environment_gives_first_values_and_asks_for_a_summary),
          cmocka_unit_test(a_pattern_fits_by_name_file_and_line),
          cmocka_unit_test(the_summary_of_a_forked_child_has_only_its_own_compiles),
          cmocka_unit_test(the_latest_of_thousands_of_rules_holds_whether_or_not_it_is_wild),
          cmocka_unit_test(the_latest_rule_holds_and_then_the_policy),
          cmocka_unit_test(the_jit_ends_with_the_knobs_value_when_hooks_overlap))
