/* Duo's own account of what it did. It owes nothing to the profiler, so each checks the other. */
#pragma once

#include "duo.h"

struct type_counters {
    uint64_t objects, bytes, avoided, freed[JB_AGE_OLD + 1];
};

/* All are uint64_t. */
struct counters {
    uint64_t calls[JB_INLINED + 1], replacements, deoptimizations;
    uint64_t minor_runs, major_runs, kept_bytes, promoted_bytes, freed_bytes;
    uint64_t gc_ns, total_ns;
    struct type_counters types[MAX_TYPES];
};

void counters_add(struct counters *sum, const struct counters *more);

/* As one line of JSON. */
void counters_print(const struct counters *counters);
