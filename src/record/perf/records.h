/* What we ask perf events to record, and how to read the answer. */
#pragma once

#include "record/observation.h"

#include <linux/perf_event.h>

/* One event samples and the other reports changes (mappings, forks, names), each to a ring of its
 * own, so that a flood of samples cannot push out a change. */
struct perf_event_attr perf_attr_for_samples(uint64_t period_ns, size_t stack_bytes,
                                             bool has_kernel_frames);
struct perf_event_attr perf_attr_for_changes(void);

/* Which thread caused a record, and through which event. An inherited event has its parent's id. */
struct perf_origin {
    uint32_t type, tid;
    uint64_t time_ns, event_id;
};

struct perf_origin perf_record_origin(const uint8_t *bytes, size_t size);

/* Adds what the record says to the queue, on a clock that is `lead_ns` ahead of the kernel's.
 * Returns how many records it says were lost. */
uint64_t perf_record_observe(const uint8_t *bytes, size_t size, uint64_t lead_ns,
                             struct observations *queue);
