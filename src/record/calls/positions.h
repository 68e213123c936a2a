/* Time for the threads that count calls without reading a clock. A thread of ours looks at the
 * innermost node of each at the sampling rate, and runs only while there is one to look at. It
 * shares nothing with the rest of the recorder but the sums that it makes. */
#pragma once

#include "base/u64map.h"

struct position_sampler;
struct position_watch; /* Of one calls file. */

struct position_sampler *position_sampler_new(uint64_t period_ns);

/* How the time that was sampled came about. */
struct position_quality {
    uint64_t watched_ns;
    uint64_t late_ns; /* Of that, in waits that were far longer than a period. */
    int thread_errno; /* Why the thread could not be started, or 0. */
};

/* Its watches must have been closed. */
struct position_quality position_sampler_finish(struct position_sampler *sampler);

/* `fd` must stay open for as long as the watch. */
struct position_watch *position_watch_open(struct position_sampler *sampler, int fd);
void position_watch_close(struct position_watch *watch);

/* Call it often: it starts the thread if the file needs it. */
void position_watch_poll(struct position_watch *watch);

/* Hands over the nanoseconds up to `until_ns`, by the node's address in the writer. */
struct u64map position_watch_take(struct position_watch *watch, uint64_t until_ns);
