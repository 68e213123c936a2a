/* Follows the processes and threads of a recording, and turns observations into events. */
#pragma once

#include "record/session.h"

struct tracker;

/* `queue` is for what it has to look up again after a loss. */
struct tracker *tracker_new(struct event_sink *sink, const struct hints *hints,
                            struct observations *queue);

/* Reads what JITs have announced, then handles the queue up to `until_ns`. */
void tracker_advance(struct tracker *tracker, uint64_t until_ns);

/* How long to wait before the next advance. It is short, because code, stacks and files must be
 * read while they are still there, and shorter for a while when that was not enough. */
int tracker_pause_ms(const struct tracker *tracker);

/* Ends every process that is still there, and frees the tracker. */
void tracker_finish(struct tracker *tracker);
