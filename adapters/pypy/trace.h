/* One loop or bridge: its operations are read into a table of lines and inlined calls. */
#pragma once

#include "adapters/pypy/location.h"
#include "adapters/pypy/machine_code.h"

struct place {
    uint32_t frame, line;
};

struct guard {
    uint64_t id;
    struct place resumes_at; /* Where a bridge out of it starts. */
    struct trace *trace;
};

struct trace {
    struct extent extent;
    int64_t code_id;
    struct jbi_buffer frames;    /* The first is the function that the trace starts in. */
    struct jbi_buffer guards;    /* Of struct guard. */
    struct trace_reader *reader; /* Until it is announced. */
    struct trace *next_of_loop;  /* A ring, which loops.c keeps. */
};

/* These give NULL without memory. `start` and `origin` may be NULL, if they are unknown. */
struct trace *trace_new_loop(struct extent extent, const struct location *start);
struct trace *trace_new_bridge(struct extent extent, const struct guard *origin);

/* Takes a line of the section jit-log-opt. */
void trace_read_operation(struct trace *trace, const char *line);

/* Returns whether the trace has been announced, and has its frames and guards. */
bool trace_announce(struct trace *trace);

/* Also unloads its code. */
void trace_free(struct trace *trace);

static inline struct guard *trace_guards(const struct trace *trace, size_t *count)
{
    *count = trace->guards.size / sizeof(struct guard);
    return (struct guard *)trace->guards.data;
}
