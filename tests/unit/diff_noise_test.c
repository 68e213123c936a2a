/* Simulated runs, sampled on a clock as real ones are. SEEDS=N tries more pairs, and prints rates.
 */
#include "diff_fixture.h"

#include <math.h>

enum { MAX_FUNCTIONS = 200, USUAL_PAIRS = 100, RUN_MS = 3000 };

/* It calls f0, f1 and so on in turn. */
struct program {
    double shares[4]; /* What they leave is spread over `small_count` more. */
    size_t small_count;
    double round_ms;
    bool is_fixed_time;
};

/* How the second run differs. A zero is 1. */
struct change {
    double factors[4], length, period;
};

static const struct program fine = {{0.4, 0.3, 0.2, 0.1}, .round_ms = 0.37};
static const struct program coarse = {{0.4, 0.3, 0.2, 0.1}, .round_ms = 30};
static const struct program phased = {{0.4, 0.3, 0.2, 0.1}, .round_ms = RUN_MS};
static const struct program wide = {{0.2, 0.1, 0.05, 0.05}, 196, .round_ms = 41};
static const struct program lopsided = {{0.75, 0.25}, .round_ms = 11};
static const struct program timed = {{0.75, 0.25}, .round_ms = 0.37, .is_fixed_time = true};

static double or_one(double factor)
{
    return factor > 0 ? factor : 1;
}

static double uniform(uint64_t *seed)
{
    return ((double)random_below(seed, 1 << 30) + 0.5) / (1 << 30);
}

static double varied(uint64_t *seed, double deviation)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return exp(deviation * radius * cos(2 * M_PI * uniform(seed)));
}

/* Each run's machine has its own speed, which also wanders, and each function its own luck. */
static void run(struct scene *scene, const struct program *program, struct change change,
                uint64_t *seed)
{
    uint32_t stacks[MAX_FUNCTIONS];
    double costs[MAX_FUNCTIONS], left = 1, speed = varied(seed, 0.035);
    size_t count = 4 + program->small_count;
    for (size_t i = 0; i < count; i++) {
        scene_sample(scene, figure_of("main|step|f%zu", i).text, 0);
        stacks[i] = scene->stack_count;
        left -= i < 4 ? program->shares[i] : 0;
        double share = i < 4 ? program->shares[i] * or_one(change.factors[i])
                             : left / (double)program->small_count;
        costs[i] = share * program->round_ms * varied(seed, 0.01);
    }
    double period = or_one(change.period), length = RUN_MS * or_one(change.length);
    double now = 0, next = period * uniform(seed), wander = 1, next_wander = 0;
    for (size_t round = 0;
         (program->is_fixed_time ? now : (double)round * program->round_ms) < length; round++) {
        for (size_t i = 0; i < count; i++) {
            if (now >= next_wander) {
                wander = varied(seed, 0.03);
                next_wander = now + 200;
            }
            now += costs[i] * speed * wander * (0.95 + uniform(seed) / 10);
            while (next < now) {
                EMIT(scene->sink, EVENT_SAMPLE, scene->time_ns + (uint64_t)(next * NS_PER_MS),
                     .sample = {0, .stack = stacks[i]});
                next += period;
            }
        }
    }
    scene_profile(scene)->period_ns = (uint64_t)(period * NS_PER_MS);
}

/* The share of pairs that report just `expected`, and fail a limit of 5% or not as they should. */
static double rate_of(const struct program *program, struct change change, const char *expected,
                      bool fails)
{
    const char *asked = getenv("SEEDS");
    unsigned long pairs = asked ? strtoul(asked, NULL, 10) : USUAL_PAIRS, right = 0;
    for (uint64_t pair = 1; pair <= pairs; pair++) {
        uint64_t seed = hash_u64(pair);
        SCENE(old);
        SCENE(new);
        run(&old, program, (struct change){0}, &seed);
        run(&new, program, change, &seed);
        JUDGED(judged, &old, &new);
        right += strcmp(judged_changes(&judged), expected) == 0 &&
                 judged_fails_above(&judged, 5) == fails;
    }
    if (asked)
        print_message("rounds of %g ms, '%s': %lu of %lu\n", program->round_ms, expected, right,
                      pairs);
    return (double)right / (double)pairs;
}

TEST(two_runs_of_one_program_show_no_change)
{
    const struct program *programs[] = {&fine, &coarse, &phased, &wide, &lopsided, &timed};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_true(rate_of(programs[i], (struct change){0}, "", false) >= 0.97);
}

TEST(another_rate_or_length_changes_no_function)
{
    assert_true(rate_of(&fine, (struct change){.period = 4}, "", false) >= 0.97);
    assert_true(rate_of(&timed, (struct change){.length = 0.4}, "", false) >= 0.97);
}

TEST(a_uniform_slowdown_is_the_programs_and_no_functions)
{
    assert_true(rate_of(&fine, (struct change){.factors = {1.6, 1.6, 1.6, 1.6}}, "", true) >= 0.97);
}

TEST(a_function_that_adds_a_tenth_to_the_program_is_found)
{
    assert_true(rate_of(&fine, (struct change){.factors[0] = 1.25}, "f0 slower", true) >= 0.85);
    assert_true(rate_of(&fine, (struct change){.factors[3] = 2}, "f3 slower", true) >= 0.97);
    assert_true(rate_of(&coarse, (struct change){.factors[0] = 1.25}, "f0 slower", true) >= 0.97);
    assert_true(rate_of(&phased, (struct change){.factors[3] = 2}, "f3 slower", true) >= 0.97);
    assert_true(rate_of(&wide, (struct change){.factors[0] = 1.5}, "f0 slower", true) >= 0.97);
    assert_true(rate_of(&lopsided, (struct change){.factors[0] = 1.133}, "f0 slower", true) >= 0.7);
    assert_true(rate_of(&timed, (struct change){.factors[1] = 1.4}, "f1 slower", true) >= 0.8);
    assert_true(rate_of(&fine, (struct change){{[2] = 1.5}, .period = 2}, "f2 slower", true) >=
                0.85);
}

TEST(a_function_that_is_a_tenth_slower_is_found_where_samples_allow)
{
    assert_true(rate_of(&coarse, (struct change){.factors[0] = 1.1}, "f0 slower", true) >= 0.7);
}

TEST(a_faster_function_does_not_make_the_others_slower)
{
    assert_true(rate_of(&fine, (struct change){.factors[0] = 0.5}, "f0 faster", false) >= 0.97);
}

TEST(when_most_functions_are_slower_the_last_is_not_faster)
{
    struct change change = {.factors = {1, 1.5, 1.5, 1.5}};
    assert_true(rate_of(&coarse, change, "f1 slower, f2 slower, f3 slower", true) >= 0.7);
}

static void rounds_of(struct scene *scene, const char *first, unsigned count, const char *second)
{
    for (int round = 0; round < 100; round++) {
        scene_sample(scene, first, count);
        scene_sample(scene, second, 10);
    }
}

/* Each function runs once in each of the rounds. */
static void exact_run(struct scene *scene, const unsigned counts[4], unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        for (size_t i = 0; i < 4 && counts[i]; i++)
            scene_sample(scene, figure_of("main|f%zu", i).text,
                         counts[i] * (round + 1) / rounds - counts[i] * round / rounds);
    }
}

TEST(a_tenth_more_is_found_where_the_others_kept_their_time)
{
    static const struct {
        unsigned old[4], new[4];
        const char *changes;
    } cases[] = {
        {{1200, 900, 600, 300}, {1320, 900, 600, 300}, "f0 slower"},
        {{1200, 900, 600, 300}, {1320, 903, 598, 301}, "f0 slower"},
        {{1200, 900, 600, 300}, {1200, 900, 660, 300}, "f2 slower"},
        {{1000, 1000, 1000}, {1000, 1100, 1000}, "f1 slower"},
        {{1000, 1000, 1000}, {1000, 900, 1000}, "f1 faster"},
        {{2250, 750}, {2550, 750}, "f0 slower"},
        {{2250, 750}, {2475, 750}, "f0 slower"},
        {{1500, 1500}, {1650, 1500}, "f0 slower"},
        {{1200, 900, 600, 300}, {1220, 900, 600, 300}, ""},
        {{1200, 900, 600, 300}, {1320, 990, 660, 330}, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (unsigned rounds = 1; rounds <= 900; rounds *= 30) {
            SCENE(old);
            SCENE(new);
            exact_run(&old, cases[i].old, rounds);
            exact_run(&new, cases[i].new, rounds);
            JUDGED(judged, &old, &new);
            assert_string_equal(judged_changes(&judged), cases[i].changes);
            assert_int_equal(judged_fails_above(&judged, 5),
                             strstr(cases[i].changes, "slower") != NULL);
        }
    }
}

TEST(fixed_work_on_a_busy_machine_is_not_taken_for_a_timed_run)
{
    SCENE(old);
    SCENE(new);
    exact_run(&old, (unsigned[4]){2250, 750}, 30);
    exact_run(&new, (unsigned[4]){2550, 750}, 30);
    old.time_ns += 3000 * NS_PER_MS;
    new.time_ns += 2900 * NS_PER_MS;
    scene_sample(&old, "main|f0", 1);
    scene_sample(&new, "main|f0", 1);
    JUDGED(judged, &old, &new);
    assert_false(judged.judgement.seems_timed);
    assert_string_equal(judged_changes(&judged), "f0 slower");
}

TEST(a_function_whose_time_is_in_a_shared_interpreter_is_found_by_its_total)
{
    SCENE(old);
    SCENE(new);
    rounds_of(&old, "eval|main|eval|a|eval", 5, "eval|main|eval|b|eval");
    rounds_of(&new, "eval|main|eval|a|eval", 8, "eval|main|eval|b|eval");
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "a slower");
}

TEST(a_renamed_function_is_gone_and_new_and_fails_no_limit)
{
    SCENE(old);
    SCENE(new);
    rounds_of(&old, "main|before", 6, "main|other");
    rounds_of(&new, "main|after", 5, "main|other");
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "before gone, after new");
    assert_false(judged_fails_above(&judged, 5));
}

TEST(a_new_function_fails_a_limit_by_what_it_adds)
{
    SCENE(old);
    SCENE(new);
    rounds_of(&old, "main|added", 0, "main|other");
    rounds_of(&new, "main|fresh", 1, "main|other");
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "fresh new");
    assert_true(judged_fails_above(&judged, 9) && !judged_fails_above(&judged, 11));
}

TEST(another_caller_around_the_same_work_is_no_change)
{
    SCENE(old);
    SCENE(new);
    rounds_of(&old, "main|a", 8, "main|b");
    rounds_of(&new, "main|wrapper|inner|a", 8, "main|b");
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "");
}

TEST(a_lower_tier_is_shown_as_the_cause)
{
    SCENE(old);
    SCENE(new);
    rounds_of(&old, "JS:*f /x.js:1:1", 2, "JS:*g /x.js:2:1");
    rounds_of(&new, "JS:~f /x.js:1:1", 20, "JS:*g /x.js:2:1");
    JUDGED(judged, &old, &new);
    assert_string_equal(judged_changes(&judged), "f slower");
    struct diff_view view = {&judged.comparison, &judged.judgement, .paths = {"a", "b"}};
    diff_print_text(&view, scene_start_printing(&new));
    assert_contains(scene_printed(&new), "optimized -> interpreted");
}

TEST_MAIN(cmocka_unit_test(two_runs_of_one_program_show_no_change),
          cmocka_unit_test(another_rate_or_length_changes_no_function),
          cmocka_unit_test(a_uniform_slowdown_is_the_programs_and_no_functions),
          cmocka_unit_test(a_function_that_adds_a_tenth_to_the_program_is_found),
          cmocka_unit_test(a_function_that_is_a_tenth_slower_is_found_where_samples_allow),
          cmocka_unit_test(a_tenth_more_is_found_where_the_others_kept_their_time),
          cmocka_unit_test(fixed_work_on_a_busy_machine_is_not_taken_for_a_timed_run),
          cmocka_unit_test(a_faster_function_does_not_make_the_others_slower),
          cmocka_unit_test(when_most_functions_are_slower_the_last_is_not_faster),
          cmocka_unit_test(a_function_whose_time_is_in_a_shared_interpreter_is_found_by_its_total),
          cmocka_unit_test(a_renamed_function_is_gone_and_new_and_fails_no_limit),
          cmocka_unit_test(a_new_function_fails_a_limit_by_what_it_adds),
          cmocka_unit_test(another_caller_around_the_same_work_is_no_change),
          cmocka_unit_test(a_lower_tier_is_shown_as_the_cause))
