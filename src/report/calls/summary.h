/* What the traced calls of a selection add up to. Nothing in this folder prints. */
#pragma once

#include "report/selection.h"

struct call_sums {
    uint64_t calls;
    uint64_t entries[CALL_HOW_COUNT]; /* The calls, by enum jb_how. */
    uint64_t self_ns;
    uint64_t osr_count, deoptimization_count;
};

struct allocation_sums {
    uint64_t count, bytes, avoided_count;
    uint64_t specialized_count, compiled_count;
};

struct call_summary {
    struct call_sums sums; /* Inside calls. A collection has time, but is no call. */
    uint64_t outside_ns;   /* Outside any call. */
    uint64_t overhead_ns;  /* The profiler's own cost, which the times are without. */
    uint64_t optimizing_ns;
    uint64_t lifetimes_ns;
    enum call_timing timing; /* The least exact of the threads that have times. */
    size_t thread_count, untimed_thread_count;
    uint64_t skipped_leaves, stale_leaves, folded_recursions, lost_calls;
    uint64_t folded_calls, folded_ns; /* Under FOLDED_FRAME_NAME. */
    struct allocation_sums allocated;
    uint64_t gc_run_count;       /* Without the times that a thread only assisted. */
    uint64_t gc_ns, gc_whole_ns; /* The collector's share is the first over the second. */
    bool has_gc;                 /* There are runs of any kind, or deallocations. */
};

/* Of the threads that the selection keeps, whatever its filter by name. */
struct call_summary call_summary_of(const struct selection *selection);

/* Of the paths that pass all its filters. */
struct call_sums call_sums_of(const struct selection *selection);

void call_sums_add(struct call_sums *sums, const struct profile *profile,
                   const struct traced_path *path);
void allocation_sums_add(struct allocation_sums *sums, const struct allocation_sums *more);
struct allocation_sums allocation_sums_of(const struct allocations_event *event);

/* A thread whose end was not seen lasts as long as the profile. 0 if its start is not known. */
uint64_t traced_lifetime_ns(const struct profile *profile, const struct traced_thread *thread);

static inline bool has_traced_calls(const struct profile *profile)
{
    return profile->calls.paths.count > 0;
}

static inline bool is_traced(const struct selection *selection)
{
    return selection->metric != METRIC_SAMPLES;
}

/* Whether a call that has none of the metric is worth a row all the same. */
static inline bool is_of_calls(const struct selection *selection)
{
    return selection->metric == METRIC_TIME || selection->metric == METRIC_CALLS;
}

static inline bool keeps_path(const struct selection *selection, const struct traced_path *path)
{
    return selection_keeps(selection, path->thread, path->stack);
}

/* NO_ID outside any call. */
static inline uint32_t path_function(const struct profile *profile, const struct traced_path *path)
{
    return path->stack < STACK_ROOT_COUNT ? NO_ID : stack_function(profile, path->stack);
}

/* Whether it stands for calls whose path had no room. */
static inline bool is_folded_stack(const struct profile *profile, size_t index)
{
    const struct stack *stack = &profile->stacks.items[index];
    return stack->depth == 2 &&
           stack_function(profile, stack->parent) == profile->calls.folded_function;
}
