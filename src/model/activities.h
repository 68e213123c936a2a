/* Ties what a JIT reported to the bodies and functions that it is about. */
#pragma once

#include "model/code_map.h"

/* The events have the profile's own process indexes and strings. The code map must be complete. */
void activities_resolve(struct profile *profile, const struct event *events, size_t count);

/* Sets each process's `adapted_runtime` and `sole_announcer`. */
void activities_find_runtimes(struct profile *profile, const struct code_changes *changes);
