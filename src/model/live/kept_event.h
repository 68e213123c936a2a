/* An event that outlasts the call that brought it. */
#pragma once

#include "base/range_map.h"
#include "formats/event.h"

/* One block holds all that the event points to, but for a load's unwind table, which is dropped. */
struct kept_event {
    struct shared shared;
    size_t size;
    struct event event;
};

/* The caller releases it. Events about native code cannot be kept. */
struct kept_event *event_keep(const struct event *event);

/* The process that a mapping or an event about code is about; NO_ID for other kinds. */
uint32_t event_process(const struct event *event);
