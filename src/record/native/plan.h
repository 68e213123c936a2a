/* Whose debug information is worth reading once the program has ended. The choice rests on sizes
 * and samples and not on a clock, so a like recording gives like results on a busy machine too. */
#pragma once

#include "formats/debug_size.h"
#include "record/debug_info_choice.h"

struct planned_binary {
    struct debug_size size;
    size_t function_count; /* Of those in stacks. */
    uint64_t self_ns;      /* The time that was sampled in its own code. */
};

struct source_plan {
    enum debug_info_choice choice;
    uint64_t duration_ns;
    uint64_t spare_bytes; /* For whichever binaries come first. */
};

struct source_plan source_plan_of_recording(enum debug_info_choice choice, uint64_t duration_ns);
struct source_plan source_plan_of_one_look(enum debug_info_choice choice);

/* Ask for the most sampled first. Returns how much processor time may go to the binary, which is
 * several times what it should take; or 0 if it is to be left out. */
uint64_t source_plan_grant_ns(struct source_plan *plan, const struct planned_binary *binary);
