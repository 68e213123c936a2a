/* The samples that pass a filter, counted by stack. Every view and export starts from one. */
#pragma once

#include "model/profile.h"

enum thread_state { STATE_ANY, STATE_RUNNING, STATE_WAITING };

extern const char *const thread_state_names[]; /* Ended by NULL. */

/* What is counted. All but samples come from traced calls. */
enum metric {
    METRIC_DEFAULT, /* The first of the next three that the profile has. */
    METRIC_SAMPLES,
    METRIC_TIME, /* In nanoseconds. */
    METRIC_CALLS,
    METRIC_BYTES,
    METRIC_ALLOCATIONS,
};

/* A zeroed filter keeps everything. */
struct sample_filter {
    const char *name;   /* Keeps the stacks that go through a function that matches it. */
    const char *thread; /* A tid, or a name. */
    uint32_t pid;
    enum thread_state state;
    enum metric metric;
    uint64_t from_ns, to_ns; /* Since the profile's start. `to_ns` is left out; 0 is the end. */
    bool by_line;            /* No filter: whoever opens the profile calls profile_split_by_line. */
    bool has_no_inlines;     /* Likewise, profile_drop_inlined. */
};

struct selection {
    const struct profile *profile;
    enum metric metric;     /* Never the default. Where this file says samples, it means these. */
    uint64_t *self, *total; /* For each stack: the samples that end there, or go through it. */
    uint64_t *by_thread;
    bool *name_matches; /* For each function; NULL if there is no filter by name. */

    uint64_t count;
    uint64_t base_count; /* Before the filter by name. Percentages are of this. */
    uint64_t named_count, whole_count, inferred_count, waiting_count;
    uint64_t frame_count, inferred_frame_count; /* Over all their stacks. */
    struct selection *waiting; /* Those of them that wait; NULL unless some do and some do not. */
};

/* Fails if the profile has samples and the filter keeps none. */
struct error *selection_new(const struct profile *profile, const struct sample_filter *filter,
                            struct selection **result);
void selection_free(struct selection *selection);
DEFINE_AUTO(struct selection *, selection_free)

/* Whether `name` contains `pattern`, or all of it fits the pattern's * and ?, in any case. */
bool name_matches(const char *pattern, const char *name);
struct error *no_function_matches(const char *pattern);

#define NAME_ADVICE "give a part of the name, or a pattern with * and ?"

/* Time since the profile's start. */
static inline uint64_t elapsed_ns(const struct profile *profile, uint64_t time_ns)
{
    return time_ns > profile->start_ns ? time_ns - profile->start_ns : 0;
}
