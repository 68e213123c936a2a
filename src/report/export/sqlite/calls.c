/* Traced calls, with what they allocated and collected. */
#include "report/call_fields.h"
#include "report/calls/collections.h"
#include "report/calls/functions.h"
#include "report/export/sqlite/tables.h"

#include <jitbeacon/calls.h>

static void add_threads(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    VEC_FOR (thread, profile->calls.threads) {
        const struct call_thread_event *facts = &thread->facts;
        const struct traced_path *origin =
            facts->origin == NO_ID ? NULL : &profile->calls.paths.items[facts->origin];
        if (export->traced->keeps_thread[facts->thread])
            ADD_ROW(export->database, "traced_threads", number_cell(facts->thread),
                    id_cell(origin ? origin->thread : NO_ID),
                    stack_cell(origin ? origin->stack : ROOT_THREAD),
                    text_cell(timing_names[facts->timing]), moment_cell(profile, facts->start_ns),
                    moment_cell(profile, facts->end_ns), number_cell(thread->overhead_ns));
    }
}

static void add_paths(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    for (size_t i = 0; i < profile->calls.paths.count; i++) {
        const struct traced_path *path = &profile->calls.paths.items[i];
        struct call_sums sums = {0};
        call_sums_add(&sums, profile, path);
        if (sqlite_keeps_path(export, path))
            ADD_ROW(export->database, "traced_paths", number_cell(i), number_cell(path->thread),
                    stack_cell(path->stack), number_cell(sums.calls), number_cell(path->self_ns),
                    number_cell(sums.entries[JB_INTERPRETED]),
                    number_cell(sums.entries[JB_SPECIALIZED]),
                    number_cell(sums.entries[JB_COMPILED]), number_cell(sums.entries[JB_INLINED]),
                    number_cell(sums.osr_count), number_cell(sums.deoptimization_count));
    }
}

static void add_functions(const struct sqlite_export *export)
{
    bool is_timed = export->traced->metric == METRIC_TIME;
    AUTO(vec) function_calls_list functions = function_calls_of(export->traced);
    VEC_FOR (row, functions)
        ADD_ROW(export->database, "traced_functions", number_cell(row->function),
                number_cell(row->sums.calls), number_cell_if(is_timed, row->self),
                number_cell_if(is_timed, row->total));
}

static void add_memory(const struct sqlite_export *export)
{
    const struct calls *calls = &export->profile->calls;
    const bool *keeps_thread = export->traced->keeps_thread;
    for (size_t i = 0; i < calls->types.count; i++)
        ADD_ROW(export->database, "types", number_cell(i), text_cell(calls->types.items[i]));
    VEC_FOR (made, calls->allocations)
        if (sqlite_keeps_path(export, &calls->paths.items[made->path]))
            ADD_ROW(export->database, "allocations", number_cell(made->path),
                    number_cell(made->type), number_cell(made->count), number_cell(made->bytes),
                    number_cell(made->avoided_count));
    VEC_FOR (freed, calls->deallocations)
        if (keeps_thread[freed->thread])
            ADD_ROW(export->database, "deallocations", number_cell(freed->thread),
                    number_cell(freed->type), number_cell(freed->counts[JB_AGE_FRESH]),
                    number_cell(freed->counts[JB_AGE_SURVIVOR]),
                    number_cell(freed->counts[JB_AGE_OLD]));
    VEC_FOR (run, calls->gc_runs) {
        const struct gc_event *facts = &run->facts;
        if (keeps_thread[facts->thread])
            ADD_ROW(export->database, "gc_runs", moment_cell(export->profile, run->start_ns),
                    number_cell(facts->thread), text_cell(gc_kind_name(facts->kind)),
                    number_cell(facts->count), number_cell(facts->duration_ns),
                    number_cell(facts->kept_bytes), number_cell(facts->promoted_bytes),
                    number_cell(facts->freed_bytes));
    }
}

void sqlite_add_calls(const struct sqlite_export *export)
{
    if (!export->traced)
        return;
    add_threads(export);
    add_paths(export);
    add_functions(export);
    add_memory(export);
}
