#include "report/calls/summary.h"

#include <jitbeacon/jitbeacon.h>

void call_sums_add(struct call_sums *sums, const struct profile *profile,
                   const struct traced_path *path)
{
    uint64_t calls = traced_path_calls(profile, path);
    sums->calls += calls;
    for (size_t how = 0; calls && how < CALL_HOW_COUNT; how++)
        sums->entries[how] += path->entries[how];
    sums->self_ns += path->self_ns;
    sums->osr_count += path->osr_count;
    sums->deoptimization_count += path->deoptimization_count;
}

struct call_sums call_sums_of(const struct selection *selection)
{
    struct call_sums sums = {0};
    VEC_FOR (path, selection->profile->calls.paths) {
        if (path->stack >= STACK_ROOT_COUNT && keeps_path(selection, path))
            call_sums_add(&sums, selection->profile, path);
    }
    return sums;
}

struct allocation_sums allocation_sums_of(const struct allocations_event *event)
{
    return (struct allocation_sums){event->count, event->bytes, event->avoided_count,
                                    event->specialized_count, event->compiled_count};
}

void allocation_sums_add(struct allocation_sums *sums, const struct allocation_sums *more)
{
    sums->count += more->count;
    sums->bytes += more->bytes;
    sums->avoided_count += more->avoided_count;
    sums->specialized_count += more->specialized_count;
    sums->compiled_count += more->compiled_count;
}

uint64_t traced_lifetime_ns(const struct profile *profile, const struct traced_thread *thread)
{
    uint64_t start_ns = thread->facts.start_ns;
    uint64_t end_ns = thread->facts.end_ns ? thread->facts.end_ns : profile->end_ns;
    return start_ns && end_ns > start_ns ? end_ns - start_ns : 0;
}

/* Returns the time of the collector's frames. */
static uint64_t add_paths(struct call_summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct calls *calls = &profile->calls;
    uint64_t gc_frames_ns = 0;
    VEC_FOR (path, calls->paths) {
        if (!selection->keeps_thread[path->thread])
            continue;
        uint32_t function = path_function(profile, path);
        if (function == NO_ID) {
            summary->outside_ns += path->self_ns;
            continue;
        }
        gc_frames_ns += function == calls->gc_function ? path->self_ns : 0;
        call_sums_add(&summary->sums, profile, path);
        if (is_folded_stack(profile, path->stack)) {
            summary->folded_calls += traced_path_calls(profile, path);
            summary->folded_ns += path->self_ns;
        }
    }
    return gc_frames_ns;
}

/* Returns the sum of their lifetimes. */
static uint64_t add_threads(struct call_summary *summary, const struct selection *selection)
{
    uint64_t lifetimes_ns = 0;
    VEC_FOR (thread, selection->profile->calls.threads) {
        const struct call_thread_event *facts = &thread->facts;
        if (!selection->keeps_thread[facts->thread])
            continue;
        summary->thread_count += MAX(facts->sharer_count, 1);
        if (facts->timing == TIMING_NONE)
            summary->untimed_thread_count += MAX(facts->sharer_count, 1);
        else if (summary->timing != TIMING_SAMPLED)
            summary->timing = facts->timing;
        summary->overhead_ns += thread->overhead_ns;
        summary->optimizing_ns += facts->optimizing_ns;
        summary->skipped_leaves += facts->skipped_leaves;
        summary->stale_leaves += facts->stale_leaves;
        summary->folded_recursions += facts->folded_recursions;
        summary->lost_calls += facts->lost_calls;
        lifetimes_ns += traced_lifetime_ns(selection->profile, thread);
    }
    return lifetimes_ns;
}

static void add_heap(struct call_summary *summary, const struct selection *selection)
{
    const struct calls *calls = &selection->profile->calls;
    VEC_FOR (event, calls->allocations) {
        struct allocation_sums sums = allocation_sums_of(event);
        if (selection->keeps_thread[calls->paths.items[event->path].thread])
            allocation_sums_add(&summary->allocated, &sums);
    }
    VEC_FOR (run, calls->gc_runs) {
        if (!selection->keeps_thread[run->facts.thread])
            continue;
        summary->has_gc = true;
        summary->gc_run_count += run->facts.kind == JB_GC_ASSIST ? 0 : run->facts.count;
        summary->gc_ns += run->facts.duration_ns;
    }
    VEC_FOR (event, calls->deallocations)
        summary->has_gc |= selection->keeps_thread[event->thread];
}

struct call_summary call_summary_of(const struct selection *selection)
{
    struct call_summary summary = {0};
    uint64_t gc_frames_ns = add_paths(&summary, selection);
    summary.lifetimes_ns = add_threads(&summary, selection);
    add_heap(&summary, selection);
    /* Runs are always timed. Exact frames stand in for them, so that the share is that of the
     * collector's row in a table. */
    if (gc_frames_ns && (summary.timing == TIMING_EXACT || !summary.gc_ns))
        summary.gc_ns = gc_frames_ns;
    summary.gc_whole_ns = summary.sums.self_ns > gc_frames_ns
                              ? summary.sums.self_ns - gc_frames_ns + summary.gc_ns
                              : MAX(summary.lifetimes_ns, summary.gc_ns);
    return summary;
}
