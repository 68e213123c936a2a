/* Events that are stored one record each, as a list of fields. One table serves both directions. */
#pragma once

#include "formats/event.h"
#include "formats/jbp/block.h"

/* Returns the kind of block that the event belongs in, or 0 if it is not stored this way. */
enum block_kind record_block_of(const struct event *event);

void record_put(struct draft *draft, const struct event *event);

/* Emits the block's events. Returns false if it is malformed. */
bool records_read(struct block *block, struct event_sink *sink);
