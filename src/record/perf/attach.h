/* Perf events for the threads of a running process. An event reaches only one thread and those
 * that it starts later, so each thread needs one in every channel. */
#pragma once

#include "record/perf/events.h"
#include "record/perf/records.h"

struct error *perf_attach(struct perf_events *events, int pid);

/* A thread that began while we were attaching may have inherited events as well as got its own, and
 * the kernel does not say. Of those in one channel, only the first to be heard from counts. */
bool perf_attach_is_repeat(struct perf_channel *channel, struct perf_origin origin);
