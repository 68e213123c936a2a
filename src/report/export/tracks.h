/* What passes the filters, as a track of weighed stacks for each thread and metric. */
#pragma once

#include "report/export/export.h"
#include "report/export/tree.h"

struct run {
    uint64_t time_ns; /* Since the profile's start, if the track is timed. */
    uint64_t weight;  /* Never 0. */
    uint32_t node;
    uint32_t kind; /* For samples, whether they wait; for allocations, their type; else 0. */
};

struct track {
    uint32_t process, thread; /* The thread is NO_ID in a track that is only there for markers. */
    enum metric metric;
    bool is_timed;   /* Its runs are in order of time. If not, they are sums, in order of node. */
    bool is_history; /* Traced calls as they happened, which METRIC_TIME's sums count too. */
    bool is_waiting;
    uint64_t total;
    VEC(struct run) runs;
};

/* What a format can hold. It always gets the selection's metric. */
struct track_wishes {
    enum frame_detail detail;
    unsigned metrics;       /* A METRIC_BIT for each that it gets as well, */
    unsigned usual_metrics; /* and for each that it gets unless --metric chose one. */
    bool has_history;
    bool has_waiting_apart;
    bool lists_every_stack; /* In full, so that a recursion takes the square of its depth. */
};

#define METRIC_BIT(metric) (1U << (metric))
#define EVERY_METRIC (METRIC_BIT(METRIC_COUNT) - 1)

struct tracks {
    const struct selection *selection;
    const struct export_options *options;
    const struct profile *profile;
    uint64_t period_ns; /* Never 0. */
    struct export_tree tree;
    VEC(struct track) all; /* By metric, and then by thread; histories come last. */
    uint64_t totals[METRIC_COUNT];
};

struct tracks tracks_new(const struct selection *selection, const struct export_options *options,
                         struct track_wishes wishes);
void tracks_free(struct tracks *tracks);

/* For a format whose readers refuse a file that is empty. */
struct error *tracks_require_any(const struct tracks *tracks, const char *format);

/* The one that a viewer should open on. */
size_t tracks_busiest(const struct tracks *tracks);

/* Gives up the order of time, and adds up the runs of each node and kind. */
void track_merge(struct track *track);

/* The same for every track of samples, with a warning that there are too many for `format`. */
void tracks_merge_samples(struct tracks *tracks, const char *format);

/* What a run's weight is multiplied by to give its length: samples become nanoseconds. */
static inline uint64_t track_scale(const struct tracks *tracks, const struct track *track)
{
    return track->metric == METRIC_SAMPLES ? tracks->period_ns : 1;
}

/* Walks through a track as spans that nest, whose lengths add up to its scaled total. Returns where
 * the last ends. */
uint64_t track_walk(const struct tracks *tracks, const struct track *track, struct tree_walk walk);

/* How many spans that makes, or some number above `limit`. */
uint64_t track_span_count(const struct tracks *tracks, const struct track *track, uint64_t limit);

/* The thread's name, with what the track holds unless that is plain samples. The caller frees it.
 */
char *track_name(const struct tracks *tracks, const struct track *track);

/* The command that was recorded, or else the first process. */
const char *export_title(const struct profile *profile);
