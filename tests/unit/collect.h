/* An event sink that keeps a deep copy of everything, for tests to look at. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "formats/event.h"

struct collector {
    struct event_sink sink;
    VEC(struct event) events;
    struct arena storage;
};

/* CLEANUP(collector_free) struct collector seen = collector_new(); then pass &seen.sink. */
struct collector collector_new(void);
void collector_free(struct collector *collector);

size_t collector_count(const struct collector *collector, enum event_kind kind);

/* The event of this kind at `index`, counting from 0. Fails the test if there is none. */
const struct event *collector_get(const struct collector *collector, enum event_kind kind,
                                  size_t index);

/* How many notes of this level contain `text`. */
size_t collector_count_notes(const struct collector *collector, enum note_level level,
                             const char *text);
