/* Cuts a recording into slices as it goes: a file for each period, and a profile for each order. */
#pragma once

#include "record/record.h"
#include "record/tracker.h"

struct slicer;

struct slicer *slicer_new(const struct record_options *options);

/* Takes every event of the recording. */
struct event_sink *slicer_sink(struct slicer *slicer);

struct error *slicer_begin(struct slicer *slicer, struct tracker *tracker,
                           const struct event *recording);

/* The recording has really begun: the first file appears, and old ones may go. */
void slicer_commit(struct slicer *slicer);

/* After the tracker has advanced to `time_ns`. */
void slicer_advance(struct slicer *slicer, uint64_t time_ns);

void slicer_flush(struct slicer *slicer);

/* After the tracker has finished. Frees it, and returns why periods are missing, or NULL. */
struct error *slicer_finish(struct slicer *slicer);
