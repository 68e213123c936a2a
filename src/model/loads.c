#include "model/loads.h"

#include "base/range_map.h"
#include "base/sort.h"
#include "runtimes/runtime.h"

#include <xxhash.h>

/* The two files of one runtime may decorate a name differently, so only the function counts. */
static uint64_t identity_of(const struct code *code)
{
    struct code_name name = {0};
    runtime_parse_name(code->name, &name);
    uint64_t place = hash_u64(hash_u64(code->address) + code->size) + code->process;
    return XXH3_64bits_withSeed(name.function.text, name.function.length, place);
}

static void drop_repeated_lines(struct profile *profile)
{
    size_t undated = 0;
    VEC_FOR (code, profile->codes)
        undated += code->is_undated;
    if (undated == 0 || undated == profile->codes.count)
        return;

    CLEANUP(u64map_free) struct u64map dated = {0};
    VEC_FOR (code, profile->codes)
        if (!code->is_undated)
            ++*u64map_slot(&dated, identity_of(code));
    size_t kept = 0;
    VEC_FOR (code, profile->codes)
        if (!code->is_undated || !u64map_get(&dated, identity_of(code)))
            profile->codes.items[kept++] = *code;
    profile->codes.count = kept;
}

/* Everywhere that libjitbeacon's code has been, at any time. */
struct library_places {
    struct u64map exact;
    struct range_map *ranges; /* For each process. */
};

static uint64_t place_key(uint32_t process, uint64_t address, uint64_t size)
{
    return hash_u64(hash_u64(address) + size) + process;
}

static void add_place(struct library_places *places, uint32_t process, uint64_t address,
                      uint64_t size)
{
    if (!(*u64map_slot(&places->exact, place_key(process, address, size)))++ &&
        address + size > address)
        range_map_set(&places->ranges[process], (struct range){address, address + size, NULL});
}

/* A map's line needs only to overlap: having no time, one for code that went before we came would
 * hide what has replaced it. */
static bool is_library_place(const struct profile *profile, const struct library_places *places,
                             const struct code *code)
{
    for (uint32_t process = code->process; process != NO_ID;
         process = profile->processes.items[process].forked_from) {
        const struct range *next =
            code->is_undated ? range_map_next(&places->ranges[process], code->address) : NULL;
        if ((next && next->start < code->address + code->size) ||
            u64map_get(&places->exact, place_key(process, code->address, code->size)))
            return true;
    }
    return false;
}

static void drop_echoes_of_library(struct profile *profile, const struct code_changes *changes)
{
    size_t described = 0;
    VEC_FOR (code, profile->codes)
        described += code->details != NULL;
    if (described == 0 || described == profile->codes.count)
        return;

    struct library_places places = {.ranges =
                                        xcalloc(profile->processes.count, sizeof *places.ranges)};
    VEC_FOR (code, profile->codes)
        if (code->details)
            add_place(&places, code->process, code->address, code->size);
    VEC_FOR (event, changes->events) {
        const struct code_move_event *move = &event->move;
        if (event->kind == EVENT_CODE_MOVE &&
            is_library_place(profile, &places,
                             &(struct code){.address = move->from,
                                            .size = move->size,
                                            .process = move->process}))
            add_place(&places, move->process, move->to, move->size);
    }
    size_t kept = 0;
    VEC_FOR (code, profile->codes)
        if (code->details || !is_library_place(profile, &places, code))
            profile->codes.items[kept++] = *code;
    profile->codes.count = kept;
    for (size_t process = 0; process < profile->processes.count; process++)
        range_map_free(&places.ranges[process]);
    free(places.ranges);
    u64map_free(&places.exact);
}

void loads_settle(struct profile *profile, const struct code_changes *changes)
{
    drop_echoes_of_library(profile, changes);
    drop_repeated_lines(profile);
    VEC_SORT_BY(profile->codes, .time_ns);
}

size_t loads_count_overridden(struct profile *profile)
{
    size_t count = 0;
    uint64_t end_ns;
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        count += code->is_undated && !code->time_ns &&
                 code_map_was_replaced(profile->code_map, i, &end_ns);
    }
    return count;
}
