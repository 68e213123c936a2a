/* Threads that really run at once. */
#include "traced.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 300, DEPTH = 7 };

static char code[16];
static atomic_int running_count;
static struct jb_coroutine *coroutine;

static void *work(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        jb_token token = jb_enter(numbered_function(2 + i % 50));
        call_every_path(DEPTH);
        jb_count_allocation(jb_type("Int"), 8);
        jb_leave(jb_enter_address(code, JB_COMPILED));
        jb_gc_end(jb_gc_begin(), NULL);
        if (jb_coroutine_switch(coroutine, i % 2 ? JB_UNDER_CALLER : 0) == 0)
            jb_enter(numbered_function(99));
        CHECK(jb_coroutine_switch(NULL, 0) == 0);
        jb_leave(token);
    }
    running_count--;
    return unused;
}

static struct profile *work_beside(void (*disturb)(unsigned turn))
{
    pthread_t threads[THREADS];
    CHECK(jb_enable("calls") == 0 && (coroutine = jb_coroutine_new()));
    running_count = THREADS;
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (unsigned turn = 0; running_count; turn++) {
        CHECK(jb_code_load(turn % 2 ? "odd" : "even", code, sizeof code, NULL) > 0);
        disturb(turn);
        usleep(100);
    }
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    struct profile *profile = open_calls_of(getpid());
    struct call_thread_event sum = sum_of_threads(profile);
    CHECK_EQUAL(sum.skipped_leaves + sum.stale_leaves + sum.lost_calls, 0);
    return profile;
}

static void change_mode(unsigned turn)
{
    CHECK(jb_enable(turn % 2 ? "calls" : "timed") == 0);
}

static void switch_off_and_on(unsigned turn)
{
    CHECK((turn % 2 ? jb_disable("timed") : jb_enable("timed")) == 0);
}

static void read_live(unsigned turn)
{
    (void)turn;
    profile_close(open_calls_of(getpid()));
}

enum { CALLS_OF_F0 = THREADS * ROUNDS * ((1 << DEPTH) - 1) };

TRACED_TEST(no_call_is_lost_while_the_mode_and_the_code_change)
{
    CHECK_EQUAL(calls_of_function(work_beside(change_mode), "f0"), CALLS_OF_F0);
}

TRACED_TEST(switching_off_and_on_needs_no_repair)
{
    CHECK_BETWEEN(calls_of_function(work_beside(switch_off_and_on), "f0"), 0, CALLS_OF_F0);
}

TRACED_TEST(the_file_can_be_read_at_any_moment_while_the_budget_runs_out)
{
    use_smallest_budget();
    CHECK_EQUAL(calls_of_function(work_beside(read_live), "f0"), CALLS_OF_F0);
}

TEST_MAIN(cmocka_unit_test(no_call_is_lost_while_the_mode_and_the_code_change),
          cmocka_unit_test(switching_off_and_on_needs_no_repair),
          cmocka_unit_test(the_file_can_be_read_at_any_moment_while_the_budget_runs_out))
