#include "report/calls/collections.h"

#include <jitbeacon/jitbeacon.h>

static uint32_t known_kind(uint32_t kind)
{
    return kind < GC_KIND_COUNT ? kind : 0;
}

const char *gc_kind_name(uint32_t kind)
{
    static const char *const names[GC_KIND_COUNT] = {
        "other", [JB_GC_MINOR] = "minor", [JB_GC_MAJOR] = "major", [JB_GC_ASSIST] = "assist"};
    return names[known_kind(kind)];
}

static void add_run(struct collections *collections, const struct gc_run *run)
{
    const struct gc_event *facts = &run->facts;
    struct gc_event *sums = &collections->kinds[known_kind(facts->kind)];
    sums->kind = known_kind(facts->kind);
    sums->count += facts->count;
    sums->duration_ns += facts->duration_ns;
    sums->longest_ns =
        MAX(sums->longest_ns, facts->count == 1 ? facts->duration_ns : facts->longest_ns);
    sums->kept_bytes += facts->kept_bytes;
    sums->promoted_bytes += facts->promoted_bytes;
    sums->freed_bytes += facts->freed_bytes;
    if (facts->count == 1)
        VEC_PUSH(collections->pauses, *run);
}

static void add_deallocations(struct collections *collections, const struct selection *selection)
{
    const struct calls *calls = &selection->profile->calls;
    AUTO(free) struct freed_type *types = xcalloc(calls->types.count, sizeof *types);
    VEC_FOR (event, calls->deallocations) {
        struct freed_type *freed = &types[event->type];
        freed->type = event->type;
        for (size_t age = 0; age < CALL_AGE_COUNT && selection->keeps_thread[event->thread];
             age++) {
            freed->counts[age] += event->counts[age];
            freed->count += event->counts[age];
        }
    }
    for (size_t i = 0; i < calls->types.count; i++) {
        if (types[i].count)
            VEC_PUSH(collections->freed, types[i]);
    }
}

struct collections collections_of(const struct selection *selection)
{
    struct collections collections = {0};
    VEC_FOR (run, selection->profile->calls.gc_runs) {
        if (selection->keeps_thread[run->facts.thread])
            add_run(&collections, run);
    }
    add_deallocations(&collections, selection);
    return collections;
}

void collections_free(struct collections *collections)
{
    VEC_FREE(collections->pauses);
    VEC_FREE(collections->freed);
}
