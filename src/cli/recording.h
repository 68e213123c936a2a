/* What the commands that record have in common. */
#pragma once

#include "cli/command.h"
#include "cli/values.h"
#include "record/record.h"

extern const char *const sampler_names[];

/* clang-format off */
#define SAMPLING_OPTIONS(settings)                                                                 \
    {"frequency", 'F', "HZ", "Samples per second of processor time (default 999)", value_count,    \
     &(settings).frequency_hz, .max = RECORD_MAX_HZ},                                              \
    {"sampler", 0, "KIND", "How to sample", value_choice, &(settings).sampler,                     \
     .choices = sampler_names}

#define NO_HINTS_OPTION(settings)                                                                  \
    {"no-hints", 0, NULL,                                                                          \
     "Set no variable and load no adapter; only what is announced anyway gets names",              \
     .target = &(settings).gives_no_hints}
/* clang-format on */

/* Makes the command's end ours: if a signal killed it, this does not return. */
void pass_on_wait_status(struct invocation *call, int wait_status);
