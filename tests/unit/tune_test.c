#include "tune/search.h"
#include "unit.h"

#include <math.h>

static const struct knob_space space = {
    .knobs = {{"idle", 50, .min = 1, .max = 1000}, {"limit", 100, .min = 1, .max = 100000}},
    .count = 2,
};

struct model {
    struct subject subject;
    uint64_t seed;
    double speedup; /* With a limit of 2,000 or more. */
};

static struct run_result run_model(struct subject *subject, enum phase phase,
                                   const struct point *point, double limit)
{
    (void)phase;
    struct model *model = CONTAINER_OF(subject, struct model, subject);
    double seconds = 1 + 0.5 * pow(random_fraction(&model->seed), 3);
    seconds /= point->values[1] >= 2000 ? model->speedup : 1;
    subject->spent += fmin(seconds, limit);
    return (struct run_result){.status = seconds > limit ? RUN_STOPPED : RUN_OK,
                               .seconds = seconds};
}

static size_t gains_in_200_searches(double speedup)
{
    size_t gains = 0;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct model model = {
            {&space, run_model, .budget = 100, .stretch = 1}, seed << 20, speedup};
        struct point base = point_of_bases(&space);
        struct run_result baselines[3];
        for (size_t i = 0; i < COUNT_OF(baselines); i++)
            baselines[i] = run_model(&model.subject, PHASE_BASELINE, &base, INFINITY);
        struct search_options options = {.seed = seed, .max_trials = 20};
        gains += search(&model.subject, &options, baselines, 3).confirmation.is_faster;
        assert_true(model.subject.spent <= model.subject.budget);
    }
    return gains;
}

TEST(noise_is_not_taken_for_a_gain)
{
    assert_in_range(gains_in_200_searches(1), 0, 5);
}

TEST(a_real_gain_is_found_through_noise)
{
    assert_in_range(gains_in_200_searches(2), 190, 200);
}

TEST_MAIN(cmocka_unit_test(noise_is_not_taken_for_a_gain),
          cmocka_unit_test(a_real_gain_is_found_through_noise))
