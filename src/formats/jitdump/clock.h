/* Turns a jitdump's times, on whatever clock its producer chose, into CLOCK_MONOTONIC. */
#pragma once

#include "base/clock.h"
#include "formats/event.h"

/* September 2001 on the calendar, or 31 years since boot. */
#define JITDUMP_MIN_CALENDAR_NS (NS_PER_S * NS_PER_S)

enum jitdump_clock_kind {
    JITDUMP_CLOCK_UNDECIDED,
    JITDUMP_CLOCK_MONOTONIC,
    JITDUMP_CLOCK_CALENDAR,
    JITDUMP_CLOCK_UNUSABLE,
};

struct jitdump_clock {
    const char *path;
    struct event_sink *sink;
    bool stands_alone;  /* There are no samples for the times to agree with. */
    bool counts_cycles; /* The header says so. */
    bool has_noted;
    uint64_t lead_ns; /* Of the producer's time namespace over ours, modulo 2^64. */
    enum jitdump_clock_kind kind;
    uint64_t calendar_unit_ns, calendar_at_boot_ns;
};

/* The monotonic time of a record, or 0 if it cannot be known. `arrival_ns` is when the record had
 * been written, or 0 if the file is not being followed. */
uint64_t jitdump_clock_convert(struct jitdump_clock *clock, uint64_t time, uint64_t arrival_ns);
