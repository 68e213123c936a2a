/* No command prints a timeline, so this reads the one that `record` saved. */
#include "traced.h"

#include <unistd.h>

enum { CALLS = 9 }; /* Those of the scenario. */

static void record(void)
{
    CHECK(setenv("LSAN_OPTIONS", "detect_leaks=0", 1) == 0); /* That check needs ptrace too. */
    CHECK(execl(COMMAND_PATH, "jitbeacon", "record", "--trace=timeline", "-o", "timeline.jbp", "--",
                CALLING_PATH, "execed", NULL) == 0);
}

TRACED_TEST(a_recording_has_every_edge_in_order_and_within_its_span)
{
    CHECK(run_in_child(record) == 0);
    struct profile *profile = NULL;
    CHECK(!profile_open("timeline.jbp", &profile));
    const struct calls *calls = &profile->calls;
    CHECK_EQUAL(calls->moments.count, 2 * (int64_t)CALLS);
    for (size_t i = 0; i < calls->moments.count; i++) {
        const struct call_moment *moment = &calls->moments.items[i];
        uint32_t stack = calls->paths.items[moment->path].stack;
        CHECK(i % 2 ? stack == ROOT_THREAD : !strcmp(stack_text(profile, stack), "after_exec"));
        CHECK_BETWEEN(moment->time_ns, profile->start_ns, profile->end_ns);
    }
}

TEST_MAIN(cmocka_unit_test(a_recording_has_every_edge_in_order_and_within_its_span))
