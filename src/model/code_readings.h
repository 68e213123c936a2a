/* Turns what was read from a process into a body's bytes and changes. Memory can be freed and used
 * again before anyone says so, so a reading counts only if it was still of the same code. */
#pragma once

#include "model/profile.h"

/* What came of a body's readings, if any was believed. */
struct code_reading_facts {
    uint64_t first_ns;
    const bool *is_unknown; /* Of the body's `bytes`, as in struct code_image. */
    bool is_origin;         /* Its `bytes` are the first reading's, */
    bool replaces_fake;     /* and others had been announced. */
    bool belies_announcement;
};

/* The last reading of a window around the address by that time, or else the first; or NULL. */
const struct code_window *code_window_at(const struct profile *profile, uint32_t process,
                                         uint64_t address, uint64_t time_ns);

/* `events` are EVENT_CODE_READ, with the profile's own processes. The samples must have been named
 * and the announced patches found. Sorts the profile's windows. */
void code_readings_apply(struct profile *profile, const struct event *events, size_t count);
