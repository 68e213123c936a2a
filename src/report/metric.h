/* What a profile's stacks can be weighed by. */
#pragma once

#include "model/profile.h"
#include "report/figure.h"

/* All but samples come from traced calls. */
enum metric {
    METRIC_DEFAULT, /* The first of the next three that the profile has. */
    METRIC_SAMPLES,
    METRIC_TIME, /* In nanoseconds. */
    METRIC_CALLS,
    METRIC_BYTES,
    METRIC_ALLOCATIONS,
    METRIC_COUNT,
};

/* As --metric spells them. From METRIC_SAMPLES on, it is a list that is ended by NULL. */
extern const char *const metric_names[METRIC_COUNT + 1];

/* "samples", "nanoseconds", "calls", "bytes" or "objects". */
const char *metric_unit(enum metric metric);

/* An amount with its unit: 12 samples, 1.25s, 1 call, 1.5 MiB. */
struct figure metric_figure(enum metric metric, uint64_t amount);

bool profile_has_metric(const struct profile *profile, enum metric metric);

/* Samples, if the profile has nothing at all. */
enum metric profile_default_metric(const struct profile *profile);

/* Says what the profile has instead, and how to get the metric. */
struct error *metric_is_missing(const struct profile *profile, enum metric metric);
