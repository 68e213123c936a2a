/* All that happened to generated code, in order of time. */
#pragma once

#include "model/compiles.h"

enum moment_kind { MOMENT_LOAD, MOMENT_MOVE, MOMENT_EVENT, MOMENT_END, MOMENT_CHANGE };

struct moment {
    uint64_t time_ns;
    enum moment_kind kind;
    uint32_t index; /* Among the profile's codes, moves, activities or steerings. */
};

typedef VEC(struct moment) moment_list;

extern const char *const activity_names[]; /* By enum jb_jit_event_kind. */
extern const char *const changer_names[];  /* By enum jb_changer. */

/* A load stands for the events that describe its compile, and a JB_JIT_FREED for its code's end. */
moment_list moments_of(const struct compiles *compiles);

/* Only what the JIT and the library reported, and all of that. */
moment_list moments_reported(const struct compiles *compiles);

/* NO_ID for an event without code. */
uint32_t moment_code(const struct profile *profile, const struct moment *moment);
