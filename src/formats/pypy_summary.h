/* The section jit-summary, which PyPy writes as it exits. */
#pragma once

#include "base/span.h"
#include "formats/event.h"

#define PYPY_USEFUL_SECTIONS "jit-log-opt,jit-backend,jit-tracing,jit-summary"

struct pypy_summary {
    bool is_present;
    uint64_t ticks;
    double seconds; /* Since the JIT started. */
    double compile_seconds;
    uint64_t aborts_too_long;
    uint64_t traces, loops, bridges, guards, aborts, freed_loops, freed_bridges;
};

/* It is read first, from the end of the log, since the times of all events rest on it. */
struct pypy_summary pypy_summary_find(struct span log, char line_separator);

/* The length of a tick, given the stamp at which the JIT started. 0 if it cannot be told. */
double pypy_summary_tick_ns(const struct pypy_summary *summary, uint64_t first_ticks);

/* Quotes it, and says if the log has told of fewer traces or aborts. */
void pypy_summary_add_notes(const struct pypy_summary *summary, const char *path,
                            size_t trace_count, size_t abort_count, struct event_sink *sink);
