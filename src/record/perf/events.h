/* Opening perf events on every processor, with as much as this user and this kernel allow. */
#pragma once

#include "record/perf/ring.h"
#include "record/sampler.h"

struct perf_channel {
    int fd, cpu;
    struct perf_event_attr attr;
    struct perf_ring ring;
    bool holds_samples;     /* Or else changes. */
    uint64_t lost_reported; /* What its records have owned up to so far. */
    /* After an attach: the threads' events, which write to this ring, and which of them counts for
     * each thread. */
    VEC(int) joined_fds;
    struct u64map chosen_events;
};

struct perf_events {
    VEC(struct perf_channel) channels;
    size_t ring_bytes, stack_bytes;
    bool has_kernel_frames, has_lost_counts;
    bool may_overlap; /* A thread may have more than one event in a channel. */
};

/* For an attach this opens only the rings; perf_attach does the rest. */
struct error *perf_events_open(const struct sampler_options *options, struct perf_events *events);
void perf_events_close(struct perf_events *events);

/* The system call. */
int perf_event_open(const struct perf_event_attr *attr, int tid, int cpu);

/* Stops the channel, and returns how many records it has lost in all. */
uint64_t perf_channel_stop(const struct perf_events *events, const struct perf_channel *channel);
