/* A stretch of a recording, written as a .jbp that stands alone. */
#pragma once

#include "model/live/history.h"
#include "record/slices/late_names.h"
#include "record/tracker.h"

struct slice_source {
    struct tracker *tracker;
    struct history *history;
    struct recording_event recording;
    enum debug_info_choice debug_info;
};

struct slice;

/* Starts now. `fd` stays the caller's, and `late` must last until slice_end. See replay_open for
 * `is_whole`. */
struct slice *slice_begin(const struct slice_source *source, int fd, uint64_t time_ns,
                          bool is_whole, struct late_names *late);

/* Takes EVENT_SYMBOL, since a sample can be held up until its library has gone. */
void slice_take_symbol(struct slice *slice, const struct symbol_event *symbol);

/* Returns 0 or an errno value, as does slice_finish. */
int slice_flush(struct slice *slice);

/* From here on it needs nothing of its source, and any thread may finish it. */
void slice_end(struct slice *slice, uint64_t time_ns);

/* Adds the late events and the lines of native code, which can be slow, and frees it. */
int slice_finish(struct slice *slice, kept_events *late, bool is_in_haste);

/* Frees one that has ended, and writes no more. */
void slice_drop(struct slice *slice);
