/* Tells a sink of what happens from now on, and of as little of the past as names that. What the
 * sink gets lacks only a start, an end, modules and symbols to be a recording of its own. */
#pragma once

#include "model/live/history.h"

struct replay;

/* Unless `is_whole`, it leaves out the bytes of code, what the JIT did, and traced calls. */
struct replay *replay_open(struct history *history, struct event_sink *sink, uint64_t now_ns,
                           bool is_whole);
void replay_close(struct replay *replay);
