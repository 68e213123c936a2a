#include "model/calls_draft.h"

#include "base/sort.h"
#include "base/span.h"
#include "model/natives.h"

enum { NEAR_TRIES = 8, FEWEST_SAMPLED_PERIODS = 10 };

struct finisher {
    struct calls_draft *draft;
    struct profile *profile;
    struct u64map frame_of_function; /* Plus 1. */
    /* A hash table of stacks by their parent and frame; 0 is free. It takes a sixth of the memory
     * of a u64map, since the stacks hold the keys and their number is bounded. */
    uint32_t *stack_slots;
    size_t slot_mask;
    uint64_t *folded_ns; /* For each thread. */
};

static uint32_t add_label(struct profile *profile, const char *name, const char *library)
{
    return profile_add_function(
        profile, &(struct function){.name = profile_string(profile, name),
                                    .file = profile_string(profile, ""),
                                    .library = profile_string(profile, file_name_of(library))});
}

static uint32_t generated_function(struct profile *profile, const struct call_name_event *name)
{
    if (!*name->library)
        return profile_announced_function(profile, name->process, name->name, name->file,
                                          name->line);
    return profile_library_function(profile, profile_string(profile, file_name_of(name->library)),
                                    name->name, name->file, name->line);
}

/* `name` is NULL if it was lost. */
static uint32_t function_of(struct profile *profile, const struct call_name_event *name)
{
    if (name && name->kind == CALL_NAME_FUNCTION)
        return generated_function(profile, name);
    if (name && name->kind == CALL_NAME_NATIVE && name->name[0] == '[')
        return add_label(profile, name->name, name->library);
    if (name && name->kind == CALL_NAME_NATIVE && (*name->name || *name->library))
        return natives_function_in(
            profile, name->library,
            &(struct inlined_call){.name = name->name, .file = name->file, .line = name->line});
    if (name && name->kind == CALL_NAME_GC)
        return profile->calls.gc_function = add_label(profile, GC_FRAME_NAME, "");
    if (name && name->kind == CALL_NAME_FOLDED)
        return profile->calls.folded_function = add_label(profile, FOLDED_FRAME_NAME, "");
    return add_label(profile, "[unknown]", "");
}

static uint32_t add_frame(struct finisher *finisher, const struct call_name_event *name)
{
    struct profile *profile = finisher->profile;
    uint32_t function = function_of(profile, name);
    uint64_t *known = u64map_slot(&finisher->frame_of_function, function);
    if (!*known) {
        bool is_native = name && name->kind == CALL_NAME_NATIVE;
        VEC_PUSH(profile->frames,
                 (struct frame){
                     .tier = profile_string(profile, is_native ? TIER_NATIVE : TIER_UNKNOWN),
                     .file = profile->functions.items[function].file,
                     .function = function,
                     .code = NO_ID,
                     .module = NO_ID,
                     .native = NO_ID,
                 });
        *known = profile->frames.count;
    }
    return (uint32_t)(*known - 1);
}

static uint32_t frame_of(struct finisher *finisher, uint32_t place)
{
    if (place == NO_ID)
        return add_frame(finisher, NULL);
    struct draft_name *name = &finisher->draft->names.items[place];
    if (name->index == NO_ID)
        name->index = add_frame(finisher, &name->facts);
    return name->index;
}

static uint32_t add_stack(struct finisher *finisher, uint32_t parent, uint32_t frame)
{
    struct profile *profile = finisher->profile;
    const struct stack *stacks = profile->stacks.items;
    /* The first tries are at a place that follows from the parent alone. A parent is mostly recent,
     * so they are in the cache. */
    size_t near = (size_t)parent * 3 / 2, far = hash_u64(key_of_pair(parent, frame));
    for (size_t tried = 0;; tried++) {
        size_t at = (tried < NEAR_TRIES ? near : far) + tried;
        uint32_t *slot = &finisher->stack_slots[at & finisher->slot_mask];
        if (!*slot) {
            *slot = (uint32_t)profile->stacks.count;
            VEC_PUSH(profile->stacks,
                     (struct stack){parent, frame, stacks[parent].depth + 1, stacks[parent].root});
            return *slot;
        }
        if (stacks[*slot].parent == parent && stacks[*slot].frame == frame)
            return *slot;
    }
}

static void make_stacks(struct finisher *finisher)
{
    struct calls *calls = &finisher->profile->calls;
    size_t slot_count = 1;
    while (2 * slot_count <= 3 * calls->paths.count)
        slot_count *= 2;
    AUTO(free) uint32_t *slots = xcalloc(slot_count, sizeof *slots);
    finisher->stack_slots = slots;
    finisher->slot_mask = slot_count - 1;
    for (size_t i = 0; i < calls->paths.count; i++) {
        struct traced_path *path = &calls->paths.items[i];
        const struct draft_path *draft = &finisher->draft->paths.items[i];
        if (draft->parent == NO_ID && path->stack == ROOT_THREAD)
            continue;
        uint32_t above =
            draft->parent == NO_ID ? ROOT_CUT : calls->paths.items[draft->parent].stack;
        path->stack = add_stack(finisher, above, frame_of(finisher, draft->name));
    }
    finisher->stack_slots = NULL;
}

/* A few looks would pass for the time of all the calls, and rank them by chance. */
static void drop_scant_samples(struct profile *profile)
{
    struct calls *calls = &profile->calls;
    AUTO(free) bool *is_sampled = xcalloc(profile->threads.count, sizeof *is_sampled);
    VEC_FOR (thread, calls->threads)
        is_sampled[thread->facts.thread] = thread->facts.timing == TIMING_SAMPLED;
    uint64_t sampled_ns = 0;
    VEC_FOR (path, calls->paths)
        sampled_ns +=
            is_sampled[path->thread] && path->stack >= STACK_ROOT_COUNT ? path->self_ns : 0;
    if (sampled_ns / FEWEST_SAMPLED_PERIODS >= profile->period_ns ||
        !memchr(is_sampled, true, profile->threads.count))
        return;
    VEC_FOR (path, calls->paths)
        path->self_ns = is_sampled[path->thread] ? 0 : path->self_ns;
    VEC_FOR (thread, calls->threads)
        if (is_sampled[thread->facts.thread])
            thread->facts.timing = TIMING_NONE;
    VEC_PUSH(profile->notes,
             (struct note){.level = NOTE_INFO,
                           .text = profile_string(
                               profile, "the traced calls were too brief to be timed by sampling; "
                                        "'--trace timed' measures each call")});
}

/* A function that no code stands for may have been interpreted. */
static void unmark_as_generated(struct profile *profile, size_t first_function)
{
    for (size_t i = first_function; i < profile->functions.count; i++)
        if (strcmp(profile->functions.items[i].library, LIBRARY_GENERATED) == 0)
            profile->functions.items[i].library = profile_string(profile, "");
}

static void take_out_overhead(struct finisher *finisher)
{
    const struct profile *profile = finisher->profile;
    struct calls *calls = &finisher->profile->calls;
    AUTO(free) uint64_t *overhead_ns = xcalloc(profile->threads.count, sizeof *overhead_ns);
    AUTO(free) bool *is_folded = xcalloc(calls->paths.count, sizeof *is_folded);
    for (size_t i = 0; i < calls->paths.count; i++) {
        struct traced_path *path = &calls->paths.items[i];
        const struct draft_path *draft = &finisher->draft->paths.items[i];
        uint64_t taken_ns = MIN(draft->overhead_ns, path->self_ns);
        path->self_ns -= taken_ns;
        overhead_ns[path->thread] += taken_ns;
        if (path->stack < STACK_ROOT_COUNT)
            continue;
        is_folded[i] = stack_function(profile, path->stack) == calls->folded_function ||
                       (draft->parent != NO_ID && is_folded[draft->parent]);
        finisher->folded_ns[path->thread] += is_folded[i] ? path->self_ns : 0;
        calls->time_ns += path->self_ns;
        calls->call_count += traced_path_calls(profile, path);
    }
    VEC_FOR (thread, calls->threads)
        thread->overhead_ns = overhead_ns[thread->facts.thread];
}

/* Several names may be one function, which cannot have been open for more than all of the time. */
static void scale_folded_totals(struct finisher *finisher)
{
    struct profile *profile = finisher->profile;
    CLEANUP(u64map_free) struct u64map places = {0};
    VEC_FOR (share, finisher->draft->folded_totals) {
        uint64_t whole_ns = finisher->folded_ns[share->thread];
        if (!share->open_ns || !share->folded_ns || !whole_ns)
            continue;
        uint32_t frame = frame_of(finisher, share->name);
        uint32_t function = profile->frames.items[frame].function;
        uint64_t *place = u64map_slot(&places, key_of_pair(share->thread, function));
        if (!*place) {
            VEC_PUSH(profile->calls.folded_totals,
                     (struct folded_total){share->thread, function, 0});
            *place = profile->calls.folded_totals.count;
        }
        uint64_t *total_ns = &profile->calls.folded_totals.items[*place - 1].total_ns;
        __uint128_t scaled_ns = (__uint128_t)whole_ns * share->open_ns / share->folded_ns;
        *total_ns = (uint64_t)MIN(*total_ns + scaled_ns, whole_ns);
    }
}

void calls_draft_finish(struct calls_draft *draft)
{
    struct profile *profile = draft->numbering->profile;
    struct calls *calls = &profile->calls;
    u64map_free(&draft->allocation_places); /* Before the stacks take their memory. */
    calls->gc_function = calls->folded_function = NO_ID;
    calls->first_frame = (uint32_t)profile->frames.count;
    AUTO(free) uint64_t *folded_ns = xcalloc(profile->threads.count, sizeof *folded_ns);
    struct finisher finisher = {draft, profile, .folded_ns = folded_ns};
    size_t first_function = profile->functions.count;
    make_stacks(&finisher);
    drop_scant_samples(profile);
    take_out_overhead(&finisher);
    scale_folded_totals(&finisher);
    unmark_as_generated(profile, first_function);
    u64map_free(&finisher.frame_of_function);

    VEC_FOR (thread, calls->threads)
        thread->facts.origin = calls_draft_path(draft, thread->facts.origin);
    VEC_SORT_BY(calls->threads, .facts.thread);
    VEC_SORT_BY(calls->gc_runs, .start_ns);
    VEC_SORT_BY(calls->moments, .time_ns);
    VEC_SORT_BY(calls->moments, .thread);
}
