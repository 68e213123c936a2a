#include "model/calls_draft.h"

#include <jitbeacon/calls.h>

enum { MAX_ROWS_SEARCHED = 64 };

/* The row of a VEC that `places` has for `key`. A new one starts as the last argument. */
#define ROW_FOR(vec, places, key, ...)                                                             \
    __extension__({                                                                                \
        uint64_t *place_ = u64map_slot(places, key);                                               \
        if (!*place_) {                                                                            \
            VEC_PUSH(vec, __VA_ARGS__);                                                            \
            *place_ = (vec).count;                                                                 \
        }                                                                                          \
        &(vec).items[*place_ - 1];                                                                 \
    })

static uint32_t place_of(const struct id_places *places, uint32_t id)
{
    return id - 1 < places->in_order_count ? id - 1 : (uint32_t)u64map_get(&places->others, id) - 1;
}

/* Returns false if the number cannot be a new one. */
static bool claim_place(struct id_places *places, uint32_t id, size_t place)
{
    if (!id || place_of(places, id) != NO_ID)
        return false;
    if (place == places->in_order_count && id == place + 1)
        places->in_order_count++;
    else
        *u64map_slot(&places->others, id) = place + 1;
    return true;
}

uint32_t calls_draft_path(const struct calls_draft *draft, uint32_t id)
{
    return place_of(&draft->path_places, id);
}

/* The row for one of the profile's threads. Adding one moves the others. */
static struct traced_thread *row_of_thread(struct calls_draft *draft, uint32_t thread)
{
    return ROW_FOR(draft->numbering->profile->calls.threads, &draft->thread_places, thread,
                   (struct traced_thread){.facts.thread = thread});
}

static uint32_t thread_of(struct calls_draft *draft, uint32_t id)
{
    return row_of_thread(draft, numbering_thread(draft->numbering, id, NO_ID))->facts.thread;
}

/* The place of a name that can be a frame's, or NO_ID. */
static uint32_t frame_name_of(const struct calls_draft *draft, uint32_t id)
{
    uint32_t place = place_of(&draft->name_places, id);
    return place == NO_ID || draft->names.items[place].facts.kind == CALL_NAME_TYPE ? NO_ID : place;
}

static uint32_t type_called(struct calls_draft *draft, const char *name)
{
    struct profile *profile = draft->numbering->profile;
    name = profile_string(profile, *name ? name : "[unknown]");
    const char **row = ROW_FOR(profile->calls.types, &draft->type_places, (uintptr_t)name, name);
    return (uint32_t)(row - profile->calls.types.items);
}

static uint32_t type_of(struct calls_draft *draft, uint32_t id)
{
    uint32_t place = place_of(&draft->name_places, id);
    struct draft_name *name = place == NO_ID ? NULL : &draft->names.items[place];
    if (!name || name->facts.kind != CALL_NAME_TYPE)
        return type_called(draft, "");
    if (name->index == NO_ID)
        name->index = type_called(draft, name->facts.name);
    return name->index;
}

static void add_name(struct calls_draft *draft, struct call_name_event name)
{
    uint32_t place = frame_name_of(draft, name.id);
    bool fills_gap =
        place != NO_ID && !*draft->names.items[place].facts.name && name.kind != CALL_NAME_TYPE;
    if (!fills_gap && !claim_place(&draft->name_places, name.id, draft->names.count))
        return;
    struct profile *profile = draft->numbering->profile;
    name.process = numbering_process(draft->numbering, name.process);
    name.name = profile_string(profile, name.name);
    name.file = profile_string(profile, name.file);
    name.library = profile_string(profile, name.library);
    if (fills_gap)
        draft->names.items[place].facts = name;
    else
        VEC_PUSH(draft->names, (struct draft_name){name, NO_ID});
}

static void add_path(struct calls_draft *draft, struct calls *calls,
                     const struct call_path_event *path)
{
    uint32_t parent = calls_draft_path(draft, path->parent);
    if (!claim_place(&draft->path_places, path->id, draft->paths.count))
        return;
    uint32_t name = path->parent ? frame_name_of(draft, path->name) : NO_ID;
    uint32_t thread =
        parent == NO_ID ? thread_of(draft, path->thread) : calls->paths.items[parent].thread;
    VEC_PUSH(draft->paths, (struct draft_path){.parent = parent, .name = name});
    VEC_PUSH(calls->paths, (struct traced_path){
                               .thread = thread,
                               .stack = path->parent && parent == NO_ID ? ROOT_CUT : ROOT_THREAD});
}

static void add_counts(struct calls_draft *draft, struct calls *calls,
                       const struct call_counts_event *counts)
{
    uint32_t place = calls_draft_path(draft, counts->path);
    if (place == NO_ID) {
        for (size_t how = 0; how < CALL_HOW_COUNT; how++)
            draft->skipped_calls += counts->entries[how];
        return;
    }
    struct traced_path *path = &calls->paths.items[place];
    for (size_t how = 0; how < CALL_HOW_COUNT; how++)
        path->entries[how] += counts->entries[how];
    path->self_ns += counts->self_ns;
    path->osr_count += counts->osr_count;
    path->deoptimization_count += counts->deoptimization_count;
    draft->paths.items[place].overhead_ns += counts->overhead_ns;
}

/* Its origin may be defined later, so that stays the source's number for now. */
static void set_thread(struct calls_draft *draft, struct call_thread_event facts)
{
    facts.thread = thread_of(draft, facts.thread);
    facts.timing = facts.timing <= TIMING_EXACT ? facts.timing : TIMING_NONE;
    row_of_thread(draft, facts.thread)->facts = facts;
}

static void add_moment(struct calls_draft *draft, struct calls *calls, const struct event *event)
{
    uint32_t path = calls_draft_path(draft, event->innermost_path);
    if (path != NO_ID)
        VEC_PUSH(calls->moments,
                 (struct call_moment){event->time_ns, path, calls->paths.items[path].thread});
}

static void set_folded_total(struct calls_draft *draft, struct folded_total_event total)
{
    total.thread = thread_of(draft, total.thread);
    total.name = frame_name_of(draft, total.name);
    if (total.name != NO_ID)
        *ROW_FOR(draft->folded_totals, &draft->folded_places, key_of_pair(total.thread, total.name),
                 total) = total;
}

/* While rows come in order of path, any match is among the last few, and the map stays empty. */
static struct allocations_event *allocations_row(struct calls_draft *draft, struct calls *calls,
                                                 uint32_t path, uint32_t type)
{
    struct allocations_event *rows = calls->allocations.items, fresh = {.path = path, .type = type};
    size_t count = calls->allocations.count;
    if (!draft->allocation_places.count) {
        size_t at = count;
        for (; at && rows[at - 1].path == path && count - at < MAX_ROWS_SEARCHED; at--)
            if (rows[at - 1].type == type)
                return &rows[at - 1];
        if (!at || rows[at - 1].path < path) {
            VEC_PUSH(calls->allocations, fresh);
            return &calls->allocations.items[count];
        }
        for (size_t i = 0; i < count; i++)
            *u64map_slot(&draft->allocation_places, key_of_pair(rows[i].path, rows[i].type)) =
                i + 1;
    }
    return ROW_FOR(calls->allocations, &draft->allocation_places, key_of_pair(path, type), fresh);
}

static void add_allocations(struct calls_draft *draft, struct calls *calls,
                            const struct allocations_event *more)
{
    uint32_t path = calls_draft_path(draft, more->path);
    if (path == NO_ID)
        return;
    struct allocations_event *sum = allocations_row(draft, calls, path, type_of(draft, more->type));
    sum->count += more->count;
    sum->bytes += more->bytes;
    sum->avoided_count += more->avoided_count;
    sum->specialized_count += more->specialized_count;
    sum->compiled_count += more->compiled_count;
    calls->allocation_count += more->count;
    calls->allocated_bytes += more->bytes;
}

static void add_deallocations(struct calls_draft *draft, struct calls *calls,
                              const struct deallocations_event *more)
{
    uint32_t thread = thread_of(draft, more->thread), type = type_of(draft, more->type);
    struct deallocations_event *sum =
        ROW_FOR(calls->deallocations, &draft->deallocation_places, key_of_pair(thread, type),
                (struct deallocations_event){.thread = thread, .type = type});
    for (size_t age = 0; age < CALL_AGE_COUNT; age++)
        sum->counts[age] += more->counts[age];
}

static void add_gc(struct calls_draft *draft, struct calls *calls, const struct event *event)
{
    struct gc_run run = {event->time_ns, event->gc};
    run.facts.thread = thread_of(draft, run.facts.thread);
    run.facts.kind = run.facts.kind <= JB_GC_ASSIST ? run.facts.kind : 0;
    VEC_PUSH(calls->gc_runs, run);
}

void calls_draft_add(struct calls_draft *draft, const struct event *event)
{
    struct calls *calls = &draft->numbering->profile->calls;
    switch (event->kind) {
    case EVENT_CALL_NAME:
        add_name(draft, event->call_name);
        break;
    case EVENT_CALL_PATH:
        add_path(draft, calls, &event->call_path);
        break;
    case EVENT_CALL_COUNTS:
        add_counts(draft, calls, &event->call_counts);
        break;
    case EVENT_CALL_THREAD:
        set_thread(draft, event->call_thread);
        break;
    case EVENT_CALL_MOMENT:
        add_moment(draft, calls, event);
        break;
    case EVENT_FOLDED_TOTAL:
        set_folded_total(draft, event->folded_total);
        break;
    case EVENT_ALLOCATIONS:
        add_allocations(draft, calls, &event->allocations);
        break;
    case EVENT_DEALLOCATIONS:
        add_deallocations(draft, calls, &event->deallocations);
        break;
    case EVENT_GC:
        add_gc(draft, calls, event);
        break;
    default:
        break;
    }
}

void calls_draft_free(struct calls_draft *draft)
{
    VEC_FREE(draft->names);
    VEC_FREE(draft->paths);
    VEC_FREE(draft->folded_totals);
    u64map_free(&draft->name_places.others);
    u64map_free(&draft->path_places.others);
    u64map_free(&draft->thread_places);
    u64map_free(&draft->type_places);
    u64map_free(&draft->allocation_places);
    u64map_free(&draft->deallocation_places);
    u64map_free(&draft->folded_places);
}
