/* Tells an output of a trace that has been read: its code, and how it came to be. */
#pragma once

#include "formats/pypy/log.h"
#include "formats/pypy/trace.h"

/* What the log says of a trace apart from its operations. */
struct announcement {
    bool is_stub;
    enum jb_unit unit;
    uint64_t number, duration_ns;
    uint32_t operation_count;
    const struct guard *origin; /* Of a bridge, if it is known. */
    const uint8_t *bytes;       /* Or NULL. */
    const struct machine_code *code;
    const struct jbi_buffer *counter_addresses;
};

/* Returns whether the trace has been loaded. It keeps only its frames and guards. */
bool pypy_trace_announce(struct trace *trace, const struct announcement *facts,
                         struct pypy_output *output);
