/* For the panels of calls, allocations, GC and threads. web/details/traced_data.js reads it. */
#include "report/call_fields.h"
#include "report/calls/allocations.h"
#include "report/calls/collections.h"
#include "report/calls/functions.h"
#include "report/calls/threads.h"
#include "report/view/page.h"

/* Figures for each thread take a pass over all paths and functions, so there is a limit to the
 * product. Past it the page has only those of the whole profile. */
enum { MOST_THREADS_TIMES_ROWS = 20 * 1000 * 1000 };

#define ADD_NUMBERS(rows, ...)                                                                     \
    add_numbers(rows, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void add_numbers(json_t *rows, const uint64_t *numbers, size_t count)
{
    json_t *row = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(row, json_count(numbers[i]));
    json_array_append_new(rows, row);
}

static json_t *summary_json(const struct selection *threads)
{
    struct call_summary summary = call_summary_of(threads);
    json_t *object = json_object();
    put_call_counts(object, &summary.sums);
    put_allocations(object, &summary.allocated);
    json_put(object, "time_ns", json_count(summary.sums.self_ns));
    json_put(object, "overhead_ns", json_count(summary.overhead_ns));
    json_put(object, "optimizing_ns", json_count(summary.optimizing_ns));
    json_put(object, "folded_calls", json_count(summary.folded_calls));
    json_put(object, "lost_calls", json_count(summary.lost_calls));
    json_put(object, "sampled_timings", json_count(summary.timing == TIMING_SAMPLED));
    json_put(object, "gc_runs", json_count(summary.gc_run_count));
    json_put(object, "gc_ns", json_count(summary.gc_ns));
    json_put(object, "gc_whole_ns", json_count(summary.gc_whole_ns));
    return object;
}

/* By time if those threads have any, else by calls; NULL if they have neither. */
static struct selection *select_calls(const struct profile *profile, struct sample_filter filter)
{
    for (filter.metric = METRIC_TIME; filter.metric <= METRIC_CALLS; filter.metric++) {
        struct selection *selection = NULL;
        AUTO(error_free) struct error *error = selection_new(profile, &filter, &selection);
        if (!error)
            return selection;
    }
    return NULL;
}

static json_t *functions_json(const struct selection *selection)
{
    json_t *rows = json_array();
    AUTO(vec) function_calls_list list = {0};
    if (selection)
        list = function_calls_of(selection);
    VEC_FOR (row, list) {
        const struct call_sums *sums = &row->sums;
        bool is_timed = selection->metric == METRIC_TIME;
        ADD_NUMBERS(rows, row->function, sums->calls, is_timed ? row->self : 0,
                    is_timed ? row->total : 0, sums->entries[0], sums->entries[1], sums->entries[2],
                    sums->entries[3], sums->osr_count, sums->deoptimization_count);
    }
    return rows;
}

static json_t *allocations_json(const struct selection *threads)
{
    json_t *rows = json_array();
    AUTO(vec) allocation_list list = allocations_by_function_and_type(threads);
    VEC_FOR (row, list)
        ADD_NUMBERS(rows, row->place, row->type, row->sums.count, row->sums.bytes,
                    row->sums.avoided_count, row->sums.specialized_count, row->sums.compiled_count);
    return rows;
}

static void put_collections(json_t *object, const struct selection *threads)
{
    CLEANUP(collections_free) struct collections collections = collections_of(threads);
    json_t *kinds = json_array(), *freed = json_array();
    for (size_t i = 0; i < GC_KIND_COUNT; i++) {
        const struct gc_event *sums = &collections.kinds[i];
        if (sums->count)
            ADD_NUMBERS(kinds, i, sums->count, sums->duration_ns, sums->longest_ns,
                        sums->kept_bytes, sums->promoted_bytes, sums->freed_bytes);
    }
    VEC_FOR (type, collections.freed)
        ADD_NUMBERS(freed, type->type, type->counts[0], type->counts[1], type->counts[2]);
    json_put(object, "collections", kinds);
    json_put(object, "freed", freed);
}

/* `threads` needs no weights. */
static json_t *sums_json(const struct selection *threads, const struct selection *calls)
{
    json_t *object = json_object();
    json_put(object, "summary", summary_json(threads));
    json_put(object, "functions", functions_json(calls));
    json_put(object, "allocations", allocations_json(threads));
    put_collections(object, threads);
    return object;
}

/* Null if there are too many, or if two have the same ids. */
static json_t *sums_by_thread_json(const struct profile *profile)
{
    const struct calls *calls = &profile->calls;
    size_t rows = profile->stacks.count + profile->functions.count + calls->paths.count +
                  calls->allocations.count + calls->gc_runs.count + profile->threads.count;
    if (calls->threads.count < 2 || calls->threads.count * rows > MOST_THREADS_TIMES_ROWS)
        return json_null();
    json_auto_t *list = json_array();
    VEC_FOR (traced, calls->threads) {
        uint32_t index = traced->facts.thread;
        const struct thread *thread = &profile->threads.items[index];
        AUTO(free) bool *keeps = xcalloc(profile->threads.count, sizeof *keeps);
        keeps[index] = true;
        struct figure tid = figure_of("%u", thread->tid);
        AUTO(selection_free)
        struct selection *selection = select_calls(
            profile, (struct sample_filter){.thread = tid.text,
                                            .pid = profile->processes.items[thread->process].pid});
        if (selection && memcmp(selection->keeps_thread, keeps, profile->threads.count) != 0)
            return json_null();
        json_t *sums = sums_json(&(struct selection){profile, .keeps_thread = keeps}, selection);
        json_put(sums, "thread", json_count(index));
        json_array_append_new(list, sums);
    }
    return json_incref(list);
}

static bool *every_thread(const struct profile *profile)
{
    return memset(xmalloc(profile->threads.count + 1), true, profile->threads.count);
}

void view_write_traced(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    if (!profile->calls.threads.count)
        return;
    AUTO(free) bool *keeps = every_thread(profile);
    struct selection threads = {profile, .keeps_thread = keeps};
    AUTO(selection_free) struct selection *calls = select_calls(profile, (struct sample_filter){0});
    json_t *types = json_array(), *kinds = json_array(), *pauses = json_array();
    VEC_FOR (type, profile->calls.types)
        json_array_append_new(types, view_json_text(*type));
    for (uint32_t i = 0; i < GC_KIND_COUNT; i++)
        json_array_append_new(kinds, json_string(gc_kind_name(i)));
    CLEANUP(collections_free) struct collections collections = collections_of(&threads);
    VEC_FOR (run, collections.pauses) {
        const struct gc_event *facts = &run->facts;
        ADD_NUMBERS(pauses, facts->thread, elapsed_ns(profile, run->start_ns),
                    facts->kind < GC_KIND_COUNT ? facts->kind : 0, facts->duration_ns,
                    facts->kept_bytes, facts->promoted_bytes, facts->freed_bytes);
    }
    view_fact(section, "types", types);
    view_fact(section, "gcKinds", kinds);
    view_fact(section, "pauses", pauses);
    view_fact(section, "whole", sums_json(&threads, calls));
    view_fact(section, "byThread", sums_by_thread_json(profile));
}

json_t *view_panels_json(const struct profile *profile)
{
    AUTO(free) bool *keeps = every_thread(profile);
    struct call_summary summary =
        call_summary_of(&(struct selection){profile, .keeps_thread = keeps});
    return json_pack("{s:b s:b s:b}", "calls", summary.sums.calls > 0, "allocations",
                     summary.allocated.count || summary.allocated.avoided_count, "gc",
                     summary.has_gc);
}

static json_t *steps_json(const struct profile *profile, const call_path *path)
{
    json_t *steps = json_array();
    VEC_FOR (step, *path)
        if (step->label < profile->functions.count)
            json_array_append_new(steps, json_count(step->label));
    return steps;
}

static json_t *thread_json(const struct profile *profile, const struct thread_facts *facts)
{
    const struct traced_thread *traced = facts->traced;
    bool is_dated = traced && traced->facts.start_ns;
    uint64_t start_ns = is_dated ? traced->facts.start_ns : facts->first_sample_ns;
    uint64_t end_ns =
        is_dated ? start_ns + traced_lifetime_ns(profile, traced) : facts->last_sample_ns;
    json_t *object = json_object();
    json_put(object, "thread", json_count(facts->thread));
    json_put(object, "sharers", json_count(traced ? traced->facts.sharer_count : 0));
    json_put(object, "isDated", json_boolean(is_dated));
    json_put(object, "startNs", json_count(elapsed_ns(profile, start_ns)));
    json_put(object, "endNs", json_count(elapsed_ns(profile, end_ns)));
    json_put(object, "calls", json_count(facts->calls));
    json_put(object, "timeNs", json_count(facts->time_ns));
    json_put(object, "samples", json_count(facts->samples));
    json_put(object, "cpuNs",
             json_count((facts->samples - facts->waiting_samples) * profile->period_ns));
    json_put(object, "mainPath", steps_json(profile, &facts->main_path));
    if (facts->origin) {
        AUTO(vec) call_path path = call_path_of_stack(profile, facts->origin->stack);
        json_put(object, "starter", json_count(facts->origin->thread));
        json_put(object, "origin", steps_json(profile, &path));
    }
    return object;
}

void view_write_threads(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    if (profile->threads.count < 2 || (!profile->samples.count && !has_traced_calls(profile)))
        return;
    AUTO(free) bool *keeps = every_thread(profile);
    CLEANUP(threads_free)
    thread_list threads = threads_of(&(struct selection){profile, .keeps_thread = keeps});
    threads_measure(&threads, profile);
    json_t *rows = json_array();
    VEC_FOR (facts, threads)
        json_array_append_new(rows, thread_json(profile, facts));
    view_fact(section, "threads", rows);
}
