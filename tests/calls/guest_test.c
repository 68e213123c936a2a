/* The host runs on whatever goes wrong, and what was counted stays right. */
#include "failing.h"
#include "traced.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { NOTHING_FAILED = 77, MANY_DEEP = 14, MANY_CALLS = (2 << MANY_DEEP) - 2 };

static char code[2][16];

static void check_nothing_vanished(uint64_t calls)
{
    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_function(profile, NULL) + sum_of_threads(profile).lost_calls, calls);
}

static void *use_everything(void *unused)
{
    const struct jb_gc_run run = {sizeof run, JB_GC_MAJOR, 1, 2, 3};
    errno = EDOM;
    jb_thread_begin("worker", jb_thread_origin());
    jb_token token = jb_enter(numbered_function(0));
    struct jb_coroutine *coroutine = jb_coroutine_new();
    jb_coroutine_switch(coroutine, JB_UNDER_CALLER);
    call_every_path(8);
    for (int i = 0; coroutine && i < 3000; i++)
        jb_enter(numbered_function(1));
    jb_coroutine_free(coroutine);
    jb_count_allocation(jb_type("Int"), 8);
    jb_count_osr();
    int64_t id = jb_code_load("j", code, sizeof code, NULL);
    jb_leave(jb_enter_address(code, JB_COMPILED));
    jb_leave(jb_enter_address(call, JB_COMPILED));
    jb_code_unload(id);
    jb_token collection = jb_gc_begin();
    jb_count_deallocations(jb_type("Int"), JB_AGE_OLD, 1);
    jb_gc_end(collection, &run);
    jb_leave(jb_tail_call(token, numbered_function(2), JB_INLINED));
    CHECK(errno == EDOM);
    return unused;
}

static void run_with_a_failure(void)
{
    is_armed = true;
    errno = EDOM;
    int rc = jb_enable("timed,timeline");
    CHECK(errno == EDOM && (rc == 0 || (rc == -ENOMEM && has_failed)));
    use_everything(NULL);
    run_thread(use_everything, NULL);
    is_armed = false;

    CHECK(jb_enable("timed") == 0);
    call(numbered_function(3));
    CHECK_EQUAL(calls_of_path(open_calls_of(getpid()), "f3"), 1);
    _exit(has_failed ? 0 : NOTHING_FAILED);
}

TEST(a_failed_allocation_keeps_errno_and_later_calls_right)
{
    for (int is_for_good = 0; is_for_good < 2; is_for_good++) {
        int status = 0;
        keeps_failing = is_for_good;
        for (allocations_left = 0; (status = run_traced(run_with_a_failure)) == 0;)
            allocations_left += is_for_good ? 4 : 1;
        if (status != NOTHING_FAILED || allocations_left < 10)
            fail_msg("status %d at allocation %ld", status, allocations_left);
    }
}

TRACED_TEST(calls_without_memory_are_counted_as_lost)
{
    CHECK(jb_enable("calls") == 0);
    call_every_path(1);
    is_armed = keeps_failing = true;
    allocations_left = 0;
    call_every_path(MANY_DEEP);
    is_armed = false;
    check_nothing_vanished(2 + MANY_CALLS);
}

static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = bytes;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

TRACED_TEST(a_limit_on_file_size_loses_no_call_in_silence)
{
    limit_files_to(MIB / 2);
    CHECK(jb_enable("calls") == 0);
    errno = EDOM;
    call_every_path(MANY_DEEP);
    CHECK(errno == EDOM);
    check_nothing_vanished(MANY_CALLS);
    CHECK(has_note(open_calls_of(getpid()), strerror(EFBIG)));
}

TRACED_TEST(a_file_that_cannot_begin_is_an_error_and_nothing_is_traced)
{
    CHECK(setenv("JITBEACON_DIR", "missing", 1) == 0);
    CHECK_EQUAL(jb_enable("calls"), -ENOENT);
    CHECK_EQUAL(jb_sink_status("calls"), -ENOENT);
    CHECK_EQUAL(jb_enter(numbered_function(0)), 0);
    use_everything(NULL);
}

TRACED_TEST(a_descriptor_that_the_host_has_reused_is_left_alone)
{
    struct stat status;
    CHECK(jb_enable("calls") == 0);
    call_every_path(1);
    int own = open("own", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int fd = 3; fd < 300; fd++)
        dup2(own, fd);
    call_every_path(MANY_DEEP);
    CHECK(fstat(own, &status) == 0 && status.st_size == 0);
    check_nothing_vanished(2 + MANY_CALLS);
}

TRACED_TEST(counts_outlive_a_kill_and_a_crash_in_mid_call)
{
    static const int signals[] = {SIGKILL, SIGSEGV};
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            CHECK(jb_enable("timed") == 0);
            jb_enter(numbered_function(2));
            call_every_path(10);
            jb_enter(numbered_function(3));
            raise(signals[i]);
        }
        CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == signals[i]);
        struct profile *profile = open_calls_of(child);
        CHECK_EQUAL(calls_of_function(profile, NULL), 2048);
        CHECK_EQUAL(calls_of_path(profile, "f2;f3"), 1);
    }
}

static void call_code(size_t index, int times)
{
    while (times--)
        jb_leave(jb_enter_address(code[index] + 4, JB_COMPILED));
}

static int64_t load(const char *name, size_t index)
{
    int64_t id = jb_code_load(name, code[index], sizeof *code, NULL);
    CHECK(id > 0);
    return id;
}

TRACED_TEST(a_reused_address_never_gives_a_wrong_name)
{
    CHECK(jb_enable("calls") == 0);
    int64_t id = load("unloaded", 0);
    call_code(0, 1);
    CHECK(jb_code_unload(id) == 0);
    call_code(0, 2); /* It is announced after it first ran. */
    load("overwritten", 0);
    call_code(0, 4);
    id = load("moved", 0);
    call_code(0, 8);
    CHECK(jb_code_move(id, code[1]) == 0);
    call_code(1, 16);
    load("replaced while off", 0);
    call_code(0, 32);
    CHECK(jb_disable("calls") == 0);
    load("last", 0);
    CHECK(jb_enable("calls") == 0);
    call_code(0, 64);

    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_path(profile, "unloaded"), 1);
    CHECK_EQUAL(calls_of_path(profile, "overwritten"), 2 + 4);
    CHECK_EQUAL(calls_of_path(profile, "moved"), 8 + 16);
    CHECK_EQUAL(calls_of_path(profile, "replaced while off"), 32);
    CHECK_EQUAL(calls_of_path(profile, "last"), 64);
}

TRACED_TEST(a_suspended_call_keeps_its_name_when_its_address_is_reused)
{
    struct jb_coroutine *generator = jb_coroutine_new();
    CHECK(jb_enable("calls") == 0 && jb_coroutine_switch(generator, JB_UNDER_CALLER) == 0);
    int64_t id = load("generator", 0);
    jb_enter_address(code[0], JB_COMPILED);
    CHECK(jb_coroutine_switch(NULL, 0) == 0 && jb_code_move(id, code[1]) == 0);
    load("other", 0);
    jb_enter(numbered_function(0));
    CHECK(jb_coroutine_switch(generator, JB_UNDER_CALLER) == 0);
    call(numbered_function(1));
    CHECK_EQUAL(calls_of_path(open_calls_of(getpid()), "f0;generator;f1"), 1);
}

TRACED_TEST(bad_arguments_are_refused_or_ignored)
{
    static char long_name[65 << 10];
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK(jb_function(NULL, NULL, 0) == -EINVAL && jb_type(NULL) == -EINVAL);
    CHECK(jb_function(long_name, NULL, 0) == -E2BIG && jb_function("f", long_name, 0) == -E2BIG);
    CHECK(jb_function("f", "a", 1) == jb_function("f", "a", 1));
    CHECK(jb_function("f", "a", 1) != jb_function("f", "a", 2));
    CHECK(jb_coroutine_switch(NULL, 2) == -EINVAL);

    CHECK(jb_enable("calls") == 0);
    int64_t function = numbered_function(0), type = jb_type("Int");
    jb_token token = jb_enter(function);
    jb_count_allocation(type, 8);
    const int64_t bad_ids[] = {0, -ENOMEM, 123456, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(bad_ids); i++) {
        call(bad_ids[i]);
        jb_count_allocation(bad_ids[i], 8);
        jb_count_deallocations(bad_ids[i], JB_AGE_OLD, 1);
        jb_leave(bad_ids[i]);
    }
    call(type);
    jb_count_allocation(function, 8);
    jb_count_deallocations(type, (enum jb_age)3, 1);
    CHECK(jb_gc_end(jb_gc_begin(), &(struct jb_gc_run){sizeof(struct jb_gc_run), .kind = 9}) ==
          -EINVAL);
    call(function);
    jb_leave(token);

    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(calls_of_path(profile, "f0;f0"), 1);
    CHECK_EQUAL(calls_of_function(profile, NULL), 3);
    CHECK(profile->calls.allocations.count == 1 && profile->calls.deallocations.count == 0);
}

TEST_MAIN(cmocka_unit_test(a_failed_allocation_keeps_errno_and_later_calls_right),
          cmocka_unit_test(calls_without_memory_are_counted_as_lost),
          cmocka_unit_test(a_limit_on_file_size_loses_no_call_in_silence),
          cmocka_unit_test(a_file_that_cannot_begin_is_an_error_and_nothing_is_traced),
          cmocka_unit_test(a_descriptor_that_the_host_has_reused_is_left_alone),
          cmocka_unit_test(counts_outlive_a_kill_and_a_crash_in_mid_call),
          cmocka_unit_test(a_reused_address_never_gives_a_wrong_name),
          cmocka_unit_test(a_suspended_call_keeps_its_name_when_its_address_is_reused),
          cmocka_unit_test(bad_arguments_are_refused_or_ignored))
