#include "model/sampled_code.h"

#include "base/range_map.h"
#include "formats/source.h"
#include "model/builder.h"

struct sieve {
    struct event_sink sink, *next;
    struct range_map wanted; /* Addresses, of whichever process. */
    /* A map's line gives way to the library's code wherever they overlap, and a loss of code is
     * dated by the load before it. So with these, code that is in no stack bears on names too. */
    bool has_map_lines, has_lost_code;
};

static void note_address(struct event_sink *sink, const struct event *event)
{
    struct sieve *sieve = (struct sieve *)sink;
    struct range_map *wanted = &sieve->wanted;
    sieve->has_map_lines |= event->kind == EVENT_CODE_LOAD && event->load.is_undated;
    sieve->has_lost_code |= event->kind == EVENT_CODE_LOST;
    uint64_t address = event->kind == EVENT_CODE_MOVE                      ? event->move.from
                       : event->kind == EVENT_STACK && event->stack.parent ? event->stack.address
                                                                           : UINT64_MAX;
    if (address != UINT64_MAX && !range_map_find(wanted, address))
        range_map_set(wanted, (struct range){address, address + 1, NULL});
}

static bool holds_wanted(const struct sieve *sieve, uint64_t address, uint64_t size)
{
    const struct range *next = range_map_next(&sieve->wanted, address);
    return next && next->start - address < size;
}

static bool bears_on_names(const struct sieve *sieve, const struct event *event)
{
    if (event->kind == EVENT_CODE_UNLOAD)
        return holds_wanted(sieve, event->unload.address, event->unload.size);
    return event->kind != EVENT_CODE_LOAD || sieve->has_lost_code ||
           (sieve->has_map_lines && event->load.details) ||
           holds_wanted(sieve, event->load.address, event->load.size);
}

static void sift(struct event_sink *sink, const struct event *event)
{
    const struct sieve *sieve = (struct sieve *)sink;
    if (bears_on_names(sieve, event))
        sieve->next->emit(sieve->next, event);
}

struct error *profile_open_sampled_code(const char *path, struct profile **profile)
{
    struct profile_builder *builder = profile_builder_new();
    struct sieve sieve = {{note_address}, .next = profile_builder_sink(builder)};
    const char *format = "";
    struct error *error = source_read(path, &sieve.sink, &format);
    sieve.sink.emit = sift;
    if (!error)
        error = source_read(path, &sieve.sink, &format);
    range_map_free(&sieve.wanted);
    AUTO(profile_close) struct profile *built = profile_builder_finish(builder);
    TRY(error);
    built->format = format;
    *profile = TAKE(built);
    return NULL;
}
