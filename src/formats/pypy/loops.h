/* The live traces. PyPy frees a loop together with all its bridges, and does not log that. */
#pragma once

#include "formats/pypy/log.h"
#include "formats/pypy/trace.h"

/* A zeroed one is empty. */
struct loops {
    void *traces;           /* By address. */
    struct guard **buckets; /* By the hash of their ids. */
    unsigned bucket_bits;
    size_t guard_count;
};

/* Takes over an announced trace, which overlaps no live one, unless it returns false. A bridge is
 * of the same loop as `parent`, which may be NULL. */
bool pypy_loops_add(struct loops *loops, struct trace *trace, struct trace *parent);

/* These give NULL if the trace was compiled before the log began. */
struct trace *pypy_loops_find(const struct loops *loops, uint64_t address);
const struct guard *pypy_loops_find_guard(const struct loops *loops, uint64_t id);

/* New code lies at `extent`, so any loop that had a trace there has been freed. */
void pypy_loops_free_overlapping(struct loops *loops, struct pypy_output *output,
                                 struct extent extent);

/* Unloads nothing. */
void pypy_loops_free(struct loops *loops);
