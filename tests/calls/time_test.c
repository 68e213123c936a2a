/* Each bound comes from the test's own readings of the clock, just inside and just outside a call,
 * so it holds however busy the machine is. */
#include "traced.h"

#include <time.h>

enum { MS = 1000000 };

struct span {
    int64_t inside_ns, outside_ns;
};

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void spin(int64_t ms)
{
    for (int64_t end_ns = now_ns(CLOCK_MONOTONIC) + ms * MS; now_ns(CLOCK_MONOTONIC) < end_ns;)
        continue;
}

/* Without a name it is a collection. */
static struct span time_call(const char *name, void (*body)(void))
{
    int64_t function = name ? jb_function(name, NULL, 0) : 0;
    struct span span = {.outside_ns = -now_ns(CLOCK_MONOTONIC)};
    jb_token token = name ? jb_enter(function) : jb_gc_begin();
    span.inside_ns = -now_ns(CLOCK_MONOTONIC);
    body();
    span.inside_ns += now_ns(CLOCK_MONOTONIC);
    if (name)
        jb_leave(token);
    else
        CHECK(jb_gc_end(token, NULL) == 0);
    span.outside_ns += now_ns(CLOCK_MONOTONIC);
    return span;
}

static bool is_under(const struct profile *profile, uint32_t stack, const char *name)
{
    for (; stack >= STACK_ROOT_COUNT; stack = profile->stacks.items[stack].parent)
        if (strcmp(stack_name(profile, stack), name) == 0)
            return true;
    return false;
}

static int64_t self_ns(const struct profile *profile, const char *name)
{
    int64_t sum = 0;
    for (size_t i = 0; i < profile->calls.paths.count; i++)
        if (strcmp(stack_name(profile, profile->calls.paths.items[i].stack), name) == 0)
            sum += profile->calls.paths.items[i].self_ns;
    return sum;
}

static int64_t total_ns(const struct profile *profile, const char *name)
{
    const struct calls *calls = &profile->calls;
    int64_t sum = 0;
    for (size_t i = 0; i < calls->paths.count; i++)
        if (is_under(profile, calls->paths.items[i].stack, name) &&
            !is_under(profile, calls->paths.items[i].stack, FOLDED_FRAME_NAME))
            sum += calls->paths.items[i].self_ns;
    for (size_t i = 0; i < calls->folded_totals.count; i++)
        if (!strcmp(profile->functions.items[calls->folded_totals.items[i].function].name, name))
            sum += calls->folded_totals.items[i].total_ns;
    return sum;
}

/* The rate of the ticks is itself a measurement. */
#define CHECK_SPAN(ns, span)                                                                       \
    CHECK_BETWEEN(ns, (span).inside_ns * 0.97 - MS / 10.0, (span).outside_ns * 1.03 + MS / 10.0)

static struct span less(struct span whole, struct span part)
{
    return (struct span){whole.inside_ns - part.outside_ns, whole.outside_ns - part.inside_ns};
}

static struct span inner, collection, again;

static void work(void)
{
    spin(8);
}

static void work_and_call(void)
{
    spin(4);
    inner = time_call("inner", work);
    collection = time_call(NULL, work);
    again = time_call("outer", work);
}

static void check_known_shares(void)
{
    struct span outer = time_call("outer", work_and_call);
    struct profile *profile = open_calls_of(getpid());
    CHECK_SPAN(self_ns(profile, "inner"), inner);
    CHECK_SPAN(total_ns(profile, "inner"), inner);
    CHECK_SPAN(self_ns(profile, GC_FRAME_NAME), collection);
    CHECK_SPAN(profile->calls.gc_runs.items[0].facts.duration_ns, collection);
    CHECK_SPAN(self_ns(profile, "outer"), less(less(outer, inner), collection));
    CHECK_SPAN(total_ns(profile, "outer"), outer);
}

TRACED_TEST(busy_loops_get_their_own_time_and_recursion_counts_once)
{
    CHECK(jb_enable("timed") == 0);
    check_known_shares();
}

TRACED_TEST(times_stay_right_past_the_budget)
{
    use_smallest_budget();
    CHECK(jb_enable("timed") == 0);
    for (size_t i = 0; i < 200; i++) {
        jb_token token = jb_enter(numbered_function(i));
        for (size_t j = 0; j < 200; j++)
            call(numbered_function(j));
        jb_leave(token);
    }
    check_known_shares();
    CHECK(calls_of_path(open_calls_of(getpid()), FOLDED_FRAME_NAME ";inner") == 1);
}

static void recurse_often(void)
{
    int64_t recursive = jb_function("recursive", NULL, 0);
    call_every_path(12); /* It spends half of the budget. */
    for (int i = 0; i < 1000000; i++)
        call(recursive);
}

static void work_and_recurse(void)
{
    work();
    inner = time_call("recursive", recurse_often);
}

TRACED_TEST(the_cost_of_folded_recursion_is_not_taken_from_the_outer_caller)
{
    use_smallest_budget();
    CHECK(jb_enable("timed") == 0);
    struct span outer = time_call("outer", work_and_recurse);
    struct profile *profile = open_calls_of(getpid());
    CHECK(sum_of_threads(profile).folded_recursions >= 1000000);
    CHECK_SPAN(self_ns(profile, "outer"), less(outer, inner));
}

static struct span pause_span;

static void work_and_pause(void)
{
    work();
    pause_span.outside_ns = -now_ns(CLOCK_MONOTONIC);
    CHECK(jb_disable("timed") == 0);
    pause_span.inside_ns = -now_ns(CLOCK_MONOTONIC);
    work();
    pause_span.inside_ns += now_ns(CLOCK_MONOTONIC);
    CHECK(jb_enable("timed") == 0);
    pause_span.outside_ns += now_ns(CLOCK_MONOTONIC);
    work();
}

TRACED_TEST(time_while_switched_off_goes_to_no_function)
{
    CHECK(jb_enable("timed") == 0);
    struct span span = time_call("pausing", work_and_pause);
    CHECK_SPAN(self_ns(open_calls_of(getpid()), "pausing"), less(span, pause_span));
}

static struct span life;

static void *live_a_mixed_life(void *unused)
{
    CHECK(jb_thread_begin("mixed", 0) == 0);
    life.inside_ns = -now_ns(CLOCK_MONOTONIC);
    call_every_path(12);
    work();
    jb_enter(numbered_function(2)); /* It is never left. */
    time_call("outer", work_and_call);
    work();
    life.inside_ns += now_ns(CLOCK_MONOTONIC);
    return unused;
}

TRACED_TEST(self_times_and_overhead_add_up_to_the_lifetime_of_a_thread)
{
    CHECK(jb_enable("timed") == 0);
    life.outside_ns = -now_ns(CLOCK_MONOTONIC);
    run_thread(live_a_mixed_life, NULL);
    life.outside_ns += now_ns(CLOCK_MONOTONIC);
    const struct calls *calls = &open_calls_of(getpid())->calls;
    const struct traced_thread *thread = &calls->threads.items[calls->threads.count - 1];
    int64_t sum_ns = thread->overhead_ns, life_ns = thread->facts.end_ns - thread->facts.start_ns;
    for (size_t i = 0; i < calls->paths.count; i++)
        if (calls->paths.items[i].thread == thread->facts.thread)
            sum_ns += calls->paths.items[i].self_ns;
    CHECK_SPAN(life_ns, life);
    CHECK_SPAN(sum_ns, life);
}

/* Nearly all of the processor time is the profiler's. Time spent waiting for a processor is not. */
TRACED_TEST(the_profilers_own_cost_is_taken_out)
{
    int64_t empty = numbered_function(1);
    CHECK(jb_enable("timed") == 0);
    jb_token token = jb_enter(numbered_function(0));
    int64_t used_ns = -now_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 10000000; i++)
        jb_leave(jb_enter(empty));
    used_ns += now_ns(CLOCK_THREAD_CPUTIME_ID);
    jb_leave(token);
    const struct profile *profile = open_calls_of(getpid());
    CHECK_BETWEEN(profile->calls.threads.items[0].overhead_ns, used_ns / 4, used_ns * 4);
}

TEST_MAIN(cmocka_unit_test(busy_loops_get_their_own_time_and_recursion_counts_once),
          cmocka_unit_test(times_stay_right_past_the_budget),
          cmocka_unit_test(the_cost_of_folded_recursion_is_not_taken_from_the_outer_caller),
          cmocka_unit_test(time_while_switched_off_goes_to_no_function),
          cmocka_unit_test(self_times_and_overhead_add_up_to_the_lifetime_of_a_thread),
          cmocka_unit_test(the_profilers_own_cost_is_taken_out))
