/* Blocks of code events: loads with their lines and details, moves, patches and unloads. */
#pragma once

#include "formats/event.h"
#include "formats/jbp/block.h"

/* What the next event is written relative to. Zero at the start of each block. */
struct code_context {
    uint64_t time_ns, end_address;
};

void code_put(struct draft *draft, struct code_context *context, const struct event *event);

/* These go in blocks of their own kind, since losing one loses no name. */
void code_put_native(struct draft *draft, struct code_context *context,
                     const struct native_code_event *native);

/* Emits the block's events. Returns false if it is malformed. */
bool code_read(struct block *block, struct event_sink *sink);
