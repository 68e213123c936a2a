/* What the JIT said of places in a body: its notes, and its events. */
#include "base/sort.h"
#include "report/annotate/listing.h"
#include "report/figure.h"

static char *put_in_words(const struct activity *activity, uint64_t count)
{
    struct figure times = figure_counted(count, "time");
    const char *colon = *activity->reason ? ": " : "";
    switch (activity->kind) {
    case JB_JIT_BRIDGE_ATTACHED:
        return activity->code == NO_ID ? xstrdup("a bridge was attached")
                                       : xformat("a bridge was attached: body %u", activity->code);
    case JB_JIT_GUARD_FAILED:
        return xformat("the guard failed %s%s%s", times.text, colon, activity->reason);
    case JB_JIT_DEOPTIMIZED:
        return xformat("deoptimized %s%s%s", times.text, colon, activity->reason);
    case JB_JIT_OSR:
        return xformat("entered by on-stack replacement %s", times.text);
    case JB_JIT_EXECUTED:
        return xformat("executed %s", times.text);
    default:
        return NULL;
    }
}

static uint64_t key_of(const struct activity *activity)
{
    uint32_t bridge = activity->kind == JB_JIT_BRIDGE_ATTACHED ? activity->code : 0;
    return hash_u64(hash_u64(key_of_pair(activity->offset, activity->kind)) + bridge) +
           (uintptr_t)activity->reason;
}

static void add_events(struct annotator *annotator, struct listing *listing)
{
    const struct pinned_activity *pinned = annotator->pinned.items;
    size_t end = COUNT_UP_TO(pinned, annotator->pinned.count, .code, listing->id);
    size_t start = listing->id ? COUNT_UP_TO(pinned, end, .code, listing->id - 1) : 0;
    CLEANUP(u64map_free) struct u64map counts = {0};
    for (size_t i = start; i < end; i++) {
        const struct activity *activity = &annotator->profile->activities.items[pinned[i].activity];
        if (activity->count)
            *u64map_slot(&counts, key_of(activity)) +=
                MIN(activity->count, INT64_MAX / (end - start));
    }
    for (size_t i = start; i < end; i++) {
        const struct activity *activity = &annotator->profile->activities.items[pinned[i].activity];
        uint64_t count = u64map_get(&counts, key_of(activity));
        AUTO(free) char *text = count ? put_in_words(activity, count) : NULL;
        if (!text)
            continue;
        u64map_remove(&counts, key_of(activity));
        VEC_PUSH(listing->remarks,
                 (struct remark){activity->offset, true,
                                 arena_string(&listing->storage, text, strlen(text))});
    }
}

void listing_add_remarks(struct annotator *annotator, struct listing *listing)
{
    const struct code *code = body_code(&annotator->bodies, listing->id);
    for (size_t i = 0; code && code->details && i < code->details->note_count; i++) {
        const struct code_note *note = &code->details->notes[i];
        VEC_PUSH(listing->remarks, (struct remark){note->offset, false, note->text});
    }
    add_events(annotator, listing);
    VEC_SORT_BY(listing->remarks, .offset);
}
