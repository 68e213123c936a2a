#include "base/range_map.h"
#include "formats/merge.h"
#include "model/builder.h"

enum { MAX_EXACT_CODE_EVENTS = 150000 };

/* Passes on only what decides whether a sample has a name. */
struct thinning {
    struct event_sink sink, *next;
    size_t code_events, jit_events;
    VEC(struct range_map) named; /* For each process. */
    struct u64map process_places;
};

/* Notes the range, and returns whether both its ends were named before. */
static bool was_named(struct thinning *thinning, uint32_t process, uint64_t address, uint64_t size)
{
    uint64_t *place = u64map_slot(&thinning->process_places, process);
    *place = *place ? *place : thinning->named.count + 1;
    VEC_GROW_TO(thinning->named, *place);
    struct range_map *named = &thinning->named.items[*place - 1];
    if (range_map_find(named, address) && range_map_find(named, address + size - 1))
        return true;
    range_map_set(named, (struct range){address, address + size, NULL});
    return false;
}

static void thin(struct event_sink *sink, const struct event *event)
{
    struct thinning *thinning = (struct thinning *)sink;
    bool is_load = event->kind == EVENT_CODE_LOAD;
    if ((is_load || event->kind == EVENT_CODE_UNLOAD) &&
        ++thinning->code_events > MAX_EXACT_CODE_EVENTS &&
        (!is_load ||
         was_named(thinning, event->load.process, event->load.address, event->load.size)))
        return;
    if (event->kind == EVENT_JIT && thinning->jit_events++ > PROFILE_SMALL_CODE_COUNT)
        return;
    if (event->kind != EVENT_CODE_BYTES && event->kind != EVENT_CODE_READ &&
        event->kind != EVENT_CODE_WINDOW && event->kind != EVENT_NATIVE_CODE)
        thinning->next->emit(thinning->next, event);
}

static struct error *open_through(const char *const *paths, struct thinning *thinning,
                                  struct profile **profile)
{
    struct profile_builder *builder = profile_builder_new();
    struct event_sink *sink = profile_builder_sink(builder);
    if (thinning)
        thinning->next = sink;
    const char *format = "";
    struct error *error = sources_read(paths, thinning ? &thinning->sink : sink, &format);
    AUTO(profile_close) struct profile *built = profile_builder_finish(builder);
    if (error)
        return error;
    built->format = format;
    *profile = TAKE(built);
    return NULL;
}

struct error *profile_open(const char *path, struct profile **profile)
{
    return open_through((const char *[]){path, NULL}, NULL, profile);
}

struct error *profile_open_merged(const char *const *paths, struct profile **profile)
{
    return open_through(paths, NULL, profile);
}

struct error *profile_open_for_totals(const char *path, struct profile **profile)
{
    struct thinning thinning = {.sink = {thin}};
    struct error *error = open_through((const char *[]){path, NULL}, &thinning, profile);
    VEC_FOR (named, thinning.named)
        range_map_free(named);
    VEC_FREE(thinning.named);
    u64map_free(&thinning.process_places);
    return error;
}
