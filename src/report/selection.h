/* The samples that pass a filter, counted by stack. Every view and export starts from one. */
#pragma once

#include "report/metric.h"

enum thread_state { STATE_ANY, STATE_RUNNING, STATE_WAITING };

extern const char *const thread_state_names[]; /* Ended by NULL. */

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
    bool *keeps_thread;
    bool *name_matches, *keeps_stack; /* The first is for each function. NULL without a name. */

    uint64_t count;
    uint64_t base_count; /* Before the filter by name. Percentages are of this. */
    uint64_t
        outside_count; /* What traced threads did outside any call. It is in no other figure. */
    uint64_t named_count, whole_count, inferred_count, waiting_count;
    uint64_t frame_count, inferred_frame_count; /* Over all their stacks. */
    struct selection *waiting; /* Those of them that wait; NULL unless some do and some do not. */
};

/* Fails if the filter keeps nothing of what there is, or if the profile lacks the metric. One that
 * has nothing at all gives an empty selection of samples. */
struct error *selection_new(const struct profile *profile, const struct sample_filter *filter,
                            struct selection **result);

/* Samples, whatever the filter's metric. The selection is empty if the profile has none. */
struct error *selection_of_samples(const struct profile *profile,
                                   const struct sample_filter *filter, struct selection **result);
void selection_free(struct selection *selection);
DEFINE_AUTO(struct selection *, selection_free)

/* Whether the filters by thread, process and name let this through. */
static inline bool selection_keeps(const struct selection *selection, uint32_t thread,
                                   uint32_t stack)
{
    return selection->keeps_thread[thread] &&
           (!selection->keeps_stack || selection->keeps_stack[stack]);
}

/* Whether `name` contains `pattern`, or all of it fits the pattern's * and ?, in any case. */
bool name_matches(const char *pattern, const char *name);
struct error *no_function_matches(const char *pattern);

#define NAME_ADVICE "give a part of the name, or a pattern with * and ?"

/* Time since the profile's start. */
static inline uint64_t elapsed_ns(const struct profile *profile, uint64_t time_ns)
{
    return time_ns > profile->start_ns ? time_ns - profile->start_ns : 0;
}

/* All three are since the profile's start, as in a filter. */
static inline bool is_in_time_span(uint64_t time_ns, uint64_t from_ns, uint64_t to_ns)
{
    return time_ns >= from_ns && (!to_ns || time_ns < to_ns);
}

static inline bool filter_keeps_time(const struct sample_filter *filter, uint64_t time_ns)
{
    return is_in_time_span(time_ns, filter->from_ns, filter->to_ns);
}

static inline bool sample_is_in_state(const struct sample *sample, enum thread_state state)
{
    return state != (sample->is_waiting ? STATE_RUNNING : STATE_WAITING);
}

/* Whether it is in `base_count`. `filter` is the one that made the selection. */
static inline bool selection_base_has_sample(const struct selection *selection,
                                             const struct sample_filter *filter,
                                             const struct sample *sample)
{
    return filter_keeps_time(filter, elapsed_ns(selection->profile, sample->time_ns)) &&
           selection->keeps_thread[sample->thread] && sample_is_in_state(sample, filter->state);
}

static inline bool selection_keeps_sample(const struct selection *selection,
                                          const struct sample_filter *filter,
                                          const struct sample *sample)
{
    return selection_base_has_sample(selection, filter, sample) &&
           selection_keeps(selection, sample->thread, sample->stack);
}
