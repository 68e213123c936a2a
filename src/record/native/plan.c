#include "record/native/plan.h"

#include "base/clock.h"

/* Work is counted in bytes of debug information that are unpacked or parsed. */
enum {
    NS_PER_BYTE = 4,
    UNIT_BYTES = 256 << 10, /* What a function in a unit of its own makes us parse. */
    MAX_BYTES = 48 << 20,   /* Of one binary, since they are in memory together. */
    SPARE_BYTES = 4 << 20,
    ONE_LOOK_BYTES = 48 << 20,
    SELF_TIME_PARTS = 5,  /* A binary earns one part of its own time, */
    DURATION_PARTS = 500, /* and the spare grows by one part of the recording. */
    SLOWNESS = 10,
};

struct source_plan source_plan_of_recording(enum debug_info_choice choice, uint64_t duration_ns)
{
    return (struct source_plan){choice, duration_ns,
                                SPARE_BYTES + duration_ns / DURATION_PARTS / NS_PER_BYTE};
}

struct source_plan source_plan_of_one_look(enum debug_info_choice choice)
{
    return (struct source_plan){choice, 0, ONE_LOOK_BYTES};
}

uint64_t source_plan_grant_ns(struct source_plan *plan, const struct planned_binary *binary)
{
    if (plan->choice != DEBUG_INFO_AUTO)
        return plan->choice == DEBUG_INFO_ALL ? UINT64_MAX : 0;
    uint64_t parsed = MIN(binary->size.all, binary->function_count * UNIT_BYTES);
    uint64_t bytes = MAX(binary->size.packed, parsed);
    uint64_t earned = MIN(binary->self_ns, plan->duration_ns) / SELF_TIME_PARTS / NS_PER_BYTE;
    if (bytes > MIN(earned + plan->spare_bytes, MAX_BYTES))
        return 0;
    plan->spare_bytes -= bytes - MIN(bytes, earned);
    return SLOWNESS * MAX(bytes + earned, SPARE_BYTES) * NS_PER_BYTE;
}
