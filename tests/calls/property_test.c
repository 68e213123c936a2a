/* Random programs against the model. $SEEDS asks for more of them. */
#include "random_program.h"

static struct random_program program;

static void run_program(void)
{
    if (program.outgrows_budget)
        use_smallest_budget();
    run_random_program(&program);
    if (program.outgrows_budget) {
        CHECK_BETWEEN(calls_file_bytes(), MIB / 2, 2 * MIB);
        CHECK(has_note(open_calls_of(getpid()), "JITBEACON_CALLS_BUDGET"));
    }
}

static void run_seeds(struct random_program shape, unsigned count)
{
    const char *wanted = getenv("SEEDS");
    program = shape;
    for (program.seed = wanted ? strtoul(wanted, NULL, 10) : count; program.seed; program.seed--) {
        program.mode = program.seed % 2 ? "calls" : "timed";
        if (run_traced(run_program) != 0)
            fail_msg("seed %u", (unsigned)program.seed);
    }
}

static void match_exactly(unsigned features)
{
    run_seeds((struct random_program){.features = features, .steps = 3000, .function_count = 4}, 6);
}

static void match_past_the_budget(unsigned features, unsigned function_count)
{
    struct random_program shape = {.features = features, .function_count = function_count};
    shape.steps = 80000;
    shape.outgrows_budget = true;
    run_seeds(shape, 2);
}

TEST(orderly_calls_match_the_model)
{
    match_exactly(0);
}

TEST(skipped_and_stale_leaves_match_the_model)
{
    match_exactly(WITH_REPAIRS);
}

TEST(threads_match_the_model)
{
    match_exactly(WITH_REPAIRS | WITH_THREADS);
}

TEST(coroutines_match_the_model)
{
    match_exactly(WITH_REPAIRS | WITH_THREADS | WITH_COROUTINES);
}

TEST(switching_in_mid_call_matches_the_model)
{
    match_exactly(WITH_REPAIRS | WITH_SWITCHING);
}

TEST(forks_in_mid_call_match_the_model)
{
    match_exactly(WITH_REPAIRS | WITH_FORKS);
}

TEST(everything_at_once_matches_the_model)
{
    match_exactly(WITH_ALL);
}

TEST(sums_stay_exact_past_the_budget)
{
    match_past_the_budget(WITH_REPAIRS, 200);
}

TEST(sums_stay_exact_past_the_budget_with_everything_at_once)
{
    match_past_the_budget(WITH_ALL & ~WITH_FORKS, 20);
}

TEST_MAIN(cmocka_unit_test(orderly_calls_match_the_model),
          cmocka_unit_test(skipped_and_stale_leaves_match_the_model),
          cmocka_unit_test(threads_match_the_model), cmocka_unit_test(coroutines_match_the_model),
          cmocka_unit_test(switching_in_mid_call_matches_the_model),
          cmocka_unit_test(forks_in_mid_call_match_the_model),
          cmocka_unit_test(everything_at_once_matches_the_model),
          cmocka_unit_test(sums_stay_exact_past_the_budget),
          cmocka_unit_test(sums_stay_exact_past_the_budget_with_everything_at_once))
