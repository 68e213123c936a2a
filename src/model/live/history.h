/* The events of a recording that goes on, in bounded memory. Those since a horizon are kept as they
 * came, and older ones only for what they left standing. So a profile of the recent past can be
 * made at any time, at a cost that does not depend on how long the recording has lasted. */
#pragma once

#include "model/profile.h"

struct history;

/* `is_running` takes a pid or a tid. */
struct history *history_new(bool (*is_running)(uint32_t id));
bool task_is_running(uint32_t id); /* The usual one. */

/* One that is only for replay_open: it keeps no samples, bytes, modules or symbols. */
struct history *history_new_for_replays(bool (*is_running)(uint32_t id));
void history_free(struct history *history);

struct event_sink *history_sink(struct history *history);

/* The samples and events that have not been settled, with the older code that they refer to. Such
 * code is dated before the horizon. Bytes are needed only to list code. */
struct profile *history_profile(struct history *history, uint64_t now_ns, bool with_bytes);

/* Moves the horizon on: forgets the samples before it, and settles the other events. */
void history_settle(struct history *history, uint64_t horizon_ns);

/* Whether the horizon should move on early. */
bool history_is_full(const struct history *history);

/* Roughly, all the memory that it holds. */
size_t history_bytes(const struct history *history);
