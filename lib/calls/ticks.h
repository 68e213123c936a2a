/* The clock of timed calls: the processor's counter where that is stable, else CLOCK_MONOTONIC. */
#pragma once

#include "lib/calls/file_format.h"
#include "lib/clock.h"

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

extern bool jbi_ticks_are_cycles __attribute__((visibility("hidden")));

static inline uint64_t jbi_ticks(void)
{
    return jbi_ticks_are_cycles ? jb_calls_ticks() : jbi_now_ns();
}

/* For the lock's holder: chooses the clock, and fills in the header's moments and costs. */
void jbi_ticks_calibrate(struct jbi_calls_header *header);

/* For the lock's holder: replaces the header's latest moment. */
void jbi_ticks_update(struct jbi_calls_header *header);
