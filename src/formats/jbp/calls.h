/* Blocks of the call profiler's events. */
#pragma once

#include "formats/event.h"
#include "formats/jbp/block.h"

/* What the next event is written relative to. Zero at the start of each block. */
struct calls_context {
    uint64_t time_ns, path, name;
};

/* Returns false, and writes nothing, if the event is not one of call_event.h. */
bool calls_put(struct draft *draft, struct calls_context *context, const struct event *event);

/* Emits the block's events. Returns false if it is malformed. */
bool calls_read(struct block *block, struct event_sink *sink);
