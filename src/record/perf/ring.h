/* The ring buffer through which the kernel hands over a perf event's records. */
#pragma once

#include "base/memory.h"

#include <linux/perf_event.h>

struct perf_ring {
    struct perf_event_mmap_page *page; /* NULL while it is not mapped. */
    size_t size;
};

/* `size` is a power of two. Returns 0 or an errno value. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Passes on each waiting record, whole and with its header. */
void perf_ring_drain(struct perf_ring *ring,
                     void (*receive)(void *context, const uint8_t *record, size_t size),
                     void *context);
