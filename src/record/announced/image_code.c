#include "record/announced/image_code.h"

#include "formats/description.h"
#include "record/process.h"

static struct gdb_watch *watch_of(struct recorded_process *process)
{
    return &process->announcements.gdb;
}

struct sighting *sighting_of(struct recorded_process *process, struct image *image)
{
    uint64_t *slot = u64map_slot(&watch_of(process)->sightings, (uintptr_t)image);
    if (!*slot) {
        struct sighting first = {(struct image *)shared_hold(&image->shared),
                                 .checked_ns = process->start_ns};
        *slot = (uintptr_t)xmemdup(&first, sizeof first);
    }
    return (struct sighting *)(uintptr_t)*slot;
}

static void free_sighting(struct sighting *sighting)
{
    shared_release(&sighting->image->shared);
    free(sighting);
}

uint64_t sighting_true_ns(const struct recorded_process *process, const struct sighting *sighting)
{
    const struct gdb_watch *watch = &process->announcements.gdb;
    if (sighting->gone_ns)
        return sighting->true_ns;
    return sighting->checked_ns < watch->calm_from_ns
               ? sighting->checked_ns
               : MAX(sighting->checked_ns, watch->calm_until_ns);
}

uint64_t image_code_recent_life_ns(const struct recorded_process *process, uint64_t time_ns)
{
    const struct gdb_watch *watch = &process->announcements.gdb;
    return watch->lost_ns && time_ns < watch->lost_ns + RESTLESS_NS ? watch->shortest_life_ns
                                                                    : UINT64_MAX;
}

void image_code_note_loss(struct recorded_process *process, uint64_t life_ns)
{
    struct gdb_watch *watch = watch_of(process);
    uint64_t time_ns = now_ns(), before_ns = image_code_recent_life_ns(process, watch->whole_ns);
    /* One brief life among many long ones is forgotten after a few of them. */
    watch->shortest_life_ns =
        life_ns <= before_ns ? life_ns : before_ns + (life_ns - before_ns) / 8;
    watch->lost_ns = time_ns;
}

static void place_function(struct recorded_process *process, struct image *image,
                           const struct image_function *function, uint64_t time_ns,
                           struct description_reader *reader)
{
    const struct live_code *there = address_space_code_at(&process->space, function->address);
    if (there && (there->is_from_library || (!there->image && !function->has_name)))
        return;
    struct event event = {EVENT_CODE_LOAD, time_ns,
                          .load = {process->id, function->address, function->size}};
    description_read(reader, image_description(function), &event.load);
    struct live_code *code = address_space_change_code(&process->space, &event);
    code->image = shared_hold(&image->shared);
    code->is_nameless = !function->has_name;
    code->is_dated = function->has_name; /* The code in a region changes unannounced. */
}

void image_code_begin(struct recorded_process *process, struct image *image)
{
    struct gdb_watch *watch = watch_of(process);
    image->earliest_ns = MIN(MAX(watch->whole_ns, watch->cleared_ns), image->read_ns);
    image->shortest_life_ns = image_code_recent_life_ns(process, image->earliest_ns);
    watch->has_code |= image->functions.count > 0;
    if (image->has_names) {
        watch->loads.has_turnover |= watch->lost_ns != 0;
        process->announcements.has_any = true;
        process->session->haste_ns = image->read_ns;
    }
    uint64_t time_ns = image_loads_start_ns(&watch->loads, image);
    CLEANUP(description_reader_free) struct description_reader reader = {0};
    VEC_FOR (function, image->functions)
        if (!process->session->lists_only)
            place_function(process, image, function, time_ns, &reader);
    if (image->has_names)
        image_loads_hold(process, image);
}

static uint64_t life_of(const struct sighting *sighting)
{
    return sighting->true_ns - MIN(sighting->image->read_ns, sighting->true_ns);
}

static void forget(struct range_map *images, uint64_t address, const struct image *image)
{
    const struct range *range = range_map_find(images, address);
    if (range && range->value == &image->shared)
        range_map_erase(images, address, address + 1);
}

void image_code_end(struct recorded_process *process, struct sighting *sighting)
{
    struct gdb_watch *watch = watch_of(process);
    struct image *image = sighting->image;
    sighting->true_ns = MAX(sighting_true_ns(process, sighting), image->read_ns + 1);
    sighting->gone_ns = now_ns();
    sighting->went_unwatched = sighting->true_ns < watch->looked_before_ns;
    forget(&watch->images, image->entry, image);
    forget(&watch->files, image->file, image);
    watch->last_ended_entry = image->entry;
    VEC_PUSH(watch->ended, sighting);
    if (!image->has_names)
        return;
    image->shortest_life_ns = MIN(image->shortest_life_ns, life_of(sighting));
    image_code_note_loss(process, life_of(sighting));
    image_loads_note_gone(&watch->loads, image);
    process->session->haste_ns = sighting->gone_ns;
}

/* Removes what is left of the function. Returns when other code first came there, or 0. */
static uint64_t clear_function(struct recorded_process *process, const struct image *image,
                               const struct image_function *function)
{
    uint64_t replaced_ns = 0, end = function->address + function->size;
    const struct range *range;
    for (uint64_t at = function->address;
         at < end && (range = range_map_next(&process->space.code, at)) && range->start < end;) {
        const struct live_code *code = (const struct live_code *)range->value;
        at = range->end;
        if (code->image == &image->shared)
            address_space_change_code(
                &process->space,
                &(struct event){EVENT_CODE_UNLOAD,
                                .unload = {process->id, range->start, range->end - range->start}});
        else
            replaced_ns = MAX(MIN(replaced_ns ? replaced_ns : UINT64_MAX, code->time_ns), 1);
    }
    return replaced_ns;
}

static void clear_image(struct recorded_process *process, const struct sighting *sighting,
                        uint64_t shortest_life_ns)
{
    struct image_end end = {
        .sure_ns = sighting->true_ns,
        .likely_ns = MAX(sighting->true_ns, sighting->remapped_ns
                                                ? MIN(sighting->remapped_ns, sighting->gone_ns)
                                                : sighting->gone_ns),
        .shortest_life_ns = shortest_life_ns,
        .samples = sighting->late_samples,
        .went_unwatched = sighting->went_unwatched};
    VEC_FOR (function, sighting->image->functions) {
        uint64_t replaced_ns = clear_function(process, sighting->image, function);
        if (!function->has_name || (replaced_ns && replaced_ns <= end.sure_ns))
            continue;
        end.address = function->address;
        end.size = function->size;
        end.was_replaced = replaced_ns != 0;
        image_loads_hold_end(process, &end);
        end.samples = 0;
    }
}

void image_code_clear(struct recorded_process *process)
{
    struct gdb_watch *watch = watch_of(process);
    VEC_FOR (entry, watch->ended) {
        struct sighting *sighting = *entry;
        clear_image(process, sighting,
                    MIN(life_of(sighting), image_code_recent_life_ns(process, sighting->true_ns)));
        if (sighting->image->has_names)
            watch->cleared_ns = sighting->gone_ns;
        u64map_remove(&watch->sightings, (uintptr_t)sighting->image);
        free_sighting(sighting);
    }
    watch->ended.count = 0;
}

void image_code_finish(struct recorded_process *process)
{
    struct gdb_watch *watch = watch_of(process);
    image_code_clear(process);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&watch->sightings, &at));) {
        struct sighting *sighting = (struct sighting *)(uintptr_t)entry->value;
        uint64_t true_ns = sighting_true_ns(process, sighting);
        uint64_t life_ns = image_code_recent_life_ns(process, true_ns);
        /* Others came and went at about this time, so this one may have too. */
        bool is_in_doubt =
            watch->loads.has_turnover && life_ns != UINT64_MAX &&
            image_is_brief(MAX(life_ns, true_ns - MIN(sighting->image->read_ns, true_ns)),
                           now_ns() - true_ns);
        if (process->session->is_recording && sighting->late_samples &&
            (is_in_doubt || sighting->remapped_ns > true_ns)) {
            sighting->true_ns = MAX(true_ns, sighting->image->read_ns + 1);
            sighting->gone_ns = now_ns();
            clear_image(process, sighting, is_in_doubt ? 0 : UINT64_MAX);
        }
        free_sighting(sighting);
    }
    u64map_free(&watch->sightings);
    VEC_FREE(watch->ended);
}
