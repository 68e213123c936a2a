#include "record/announced/image_loads.h"

#include "formats/description.h"
#include "record/process.h"

#include <xxhash.h>

#define HOLD_NS (500 * NS_PER_MS)
/* A JIT may keep its map in a buffer. Until then, that map names the code in the profile. */
#define HOLD_FOR_FILES_NS (30 * NS_PER_S)

enum {
    MAX_HELD_BYTES = 256 << 20,
    MAX_IDLE_PLACES = 1 << 14, /* In a process that has registered no image. */
    MAX_PLAIN_NAMES = 1 << 16,
    MAX_HISTORIES = 1 << 20,
    CHECKS_OF_A_GLIMPSE = 2,
    CHECKS_TO_RULE_OUT_CHANCE = 64,
    MAX_PADDING_BYTES = 63, /* A map may count the gap after a function. */
};

/* Of the images that were the same byte for byte. */
enum { WAS_SEEN = 1, CAME_BACK = 2, WAS_GLIMPSED = 4 };

struct place {
    char *name; /* The first that another source gave, or NULL. */
    uint64_t size, time_ns;
    uint32_t image_count;
    bool is_dated, is_reused, is_of_library, was_emitted;
};

static struct image_loads *loads_of(struct recorded_process *process)
{
    return &process->announcements.gdb.loads;
}

static struct place *place_at(struct image_loads *loads, uint64_t address)
{
    uint64_t *slot = u64map_slot(&loads->places, address);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct place));
    return (struct place *)(uintptr_t)*slot;
}

static void free_places(struct image_loads *loads)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&loads->places, &at));) {
        struct place *place = (struct place *)(uintptr_t)entry->value;
        free(place->name);
        free(place);
    }
    u64map_free(&loads->places);
}

uint64_t image_loads_start_ns(const struct image_loads *loads, const struct image *image)
{
    bool is_in_doubt = loads->has_turnover &&
                       image_is_brief(image->shortest_life_ns, image->read_ns - image->earliest_ns);
    return image->took_a_place || is_in_doubt ? image->read_ns : image->earliest_ns;
}

static size_t described_bytes(const struct image *image)
{
    size_t size = 0;
    VEC_FOR (function, image->functions)
        size += image_description(function).size;
    return size;
}

void image_loads_hold(struct recorded_process *process, struct image *image)
{
    struct image_loads *loads = loads_of(process);
    loads->has_held_any = true;
    if (loads->histories.count >= MAX_HISTORIES)
        u64map_free(&loads->histories);
    uint64_t *history = u64map_slot(&loads->histories, image->fingerprint);
    *history |= *history ? CAME_BACK : WAS_SEEN;
    loads->held_bytes += described_bytes(image);
    VEC_PUSH(loads->held, (struct image *)shared_hold(&image->shared));
    VEC_FOR (function, image->functions)
        place_at(loads, function->address)->image_count++;
}

void image_loads_note_gone(struct image_loads *loads, const struct image *image)
{
    if (image->check_count <= CHECKS_OF_A_GLIMPSE)
        *u64map_slot(&loads->histories, image->fingerprint) |= WAS_GLIMPSED;
}

/* Two looks that find the same image prove nothing if it leaves and returns that fast. */
static bool flickers(const struct image_loads *loads, const struct image *image)
{
    return u64map_get(&loads->histories, image->fingerprint) ==
               (WAS_SEEN | CAME_BACK | WAS_GLIMPSED) &&
           image->check_count < CHECKS_TO_RULE_OUT_CHANCE;
}

void image_loads_hold_end(struct recorded_process *process, const struct image_end *end)
{
    VEC_PUSH(loads_of(process)->ends, *end);
}

void image_loads_note_other(struct recorded_process *process, const struct event *event)
{
    struct image_loads *loads = loads_of(process);
    const struct code_load_event *load = &event->load;
    if (!loads->has_held_any && process->session->is_recording &&
        loads->places.count >= MAX_IDLE_PLACES)
        free_places(loads);
    struct place *place = place_at(loads, load->address);
    if (event->library_id) {
        place->is_of_library = true;
    } else if (!place->name || (!load->is_undated && !place->is_dated)) {
        free(place->name);
        place->name = xstrdup(load->name);
        place->size = load->size;
        place->time_ns = event->time_ns;
        place->is_dated = !load->is_undated;
        place->is_reused = false;
    } else if (place->is_dated) {
        place->is_reused |= !load->is_undated;
    } else {
        place->is_reused |= strcmp(place->name, load->name) != 0;
    }
}

/* Demangling is slow, and a few functions are inlined everywhere. */
static const char *plain_name(struct image_loads *loads, const char *symbol)
{
    if (symbol[0] != '_')
        return symbol;
    uint64_t *slot = u64map_slot(&loads->plain_names, XXH3_64bits(symbol, strlen(symbol)));
    if (!*slot) {
        struct code_name name;
        runtime_parse_name(symbol, &name);
        *slot = (uintptr_t)string_pool_add(&loads->names, name.function.text, name.function.length);
    }
    return (const char *)(uintptr_t)*slot;
}

/* A name that comes with details is taken as it stands, so its runtime's form is undone here. */
static void emit_named(struct recorded_process *process, struct event event, const char *raw)
{
    struct code_name name;
    runtime_parse_name(raw, &name);
    AUTO(free) char *function = xformat("%.*s", (int)name.function.length, name.function.text);
    AUTO(free) char *file = xformat("%.*s", (int)name.file.length, name.file.text);
    struct code_details details =
        event.load.details ? *event.load.details : (struct code_details){.tier = "", .file = ""};
    if (name.tier)
        details.tier = name.tier;
    if (*file && !*details.file) {
        details.file = file;
        details.line = name.line ? name.line : details.line;
    }
    event.load.name = function;
    event.load.details = &details;
    process->session->sink->emit(process->session->sink, &event);
}

bool image_loads_pass_on_reuse(struct recorded_process *process, struct event event)
{
    const struct place *place = u64map_get_pointer(&loads_of(process)->places, event.load.address);
    if (!place || !place->was_emitted || !place->is_reused || event.load.is_undated ||
        event.load.details)
        return false;
    emit_named(process, event, event.load.name);
    return true;
}

/* Returns whether the time from which it is named rests on our looks. */
static bool emit_function(struct recorded_process *process, const struct image_function *function,
                          const char *better_name, uint64_t time_ns,
                          struct description_reader *reader)
{
    struct image_loads *loads = loads_of(process);
    struct place *place = place_at(loads, function->address);
    bool is_only = !place->is_reused && place->image_count == 1;
    /* These sources know the times of each code that was there. */
    if (place->is_of_library || (place->is_dated && !is_only))
        return false;
    bool is_twin = place->name && is_only &&
                   place->size - function->size <= (place->is_dated ? 0 : MAX_PADDING_BYTES);
    bool is_dated = is_twin && place->is_dated;
    struct event event = {EVENT_CODE_LOAD, is_dated ? MIN(place->time_ns, time_ns) : time_ns,
                          .load = {process->id, function->address, function->size}};
    description_read(reader, image_description(function), &event.load);
    VEC_FOR (call, reader->inlines)
        call->name = plain_name(loads, call->name);
    /* A JIT that troubles to write a map puts in it the names that its users know. */
    if (is_twin && *place->name)
        better_name = place->name;
    emit_named(process, event, better_name ? better_name : event.load.name);
    place->was_emitted = true;
    return !is_dated;
}

static void emit_image(struct recorded_process *process, struct image *image)
{
    struct image_loads *loads = loads_of(process);
    CLEANUP(description_reader_free) struct description_reader reader = {0};
    uint64_t time_ns = image_loads_start_ns(loads, image);
    bool is_left_out = flickers(loads, image), rests_on_looks = false;
    loads->held_bytes -= described_bytes(image);
    if (loads->plain_names.count > MAX_PLAIN_NAMES) {
        u64map_free(&loads->plain_names);
        string_pool_free(&loads->names);
    }
    VEC_FOR (function, image->functions) {
        if (function->has_name && is_left_out)
            rests_on_looks |= !place_at(loads, function->address)->is_dated;
        else if (function->has_name)
            rests_on_looks |=
                emit_function(process, function, image->better_name, time_ns, &reader);
        free(TAKE(function->description));
    }
    if (rests_on_looks && (is_left_out || time_ns > image->earliest_ns))
        loads->vanished_samples +=
            image->early_samples + (is_left_out ? image->vouched_samples : 0);
    shared_release(&image->shared);
}

static void emit_end(struct recorded_process *process, const struct image_end *end)
{
    struct image_loads *loads = loads_of(process);
    const struct place *place = place_at(loads, end->address);
    if (place->is_of_library || (place->is_dated && (end->was_replaced || place->is_reused)))
        return;
    bool may_have_successor =
        loads->has_turnover && image_is_brief(end->shortest_life_ns, end->likely_ns - end->sure_ns);
    bool is_in_doubt =
        !place->is_dated && (end->was_replaced || end->went_unwatched || may_have_successor);
    if (is_in_doubt)
        loads->vanished_samples += end->samples;
    EMIT(process->session->sink, EVENT_CODE_UNLOAD, is_in_doubt ? end->sure_ns : end->likely_ns,
         .unload = {process->id, end->address, end->size});
}

/* Drops the released items once they are half of all, so that each moves only a few times. */
static void drop_released(void *items, size_t *count, size_t *first, size_t item_size)
{
    if (!*first || *first < *count / 2)
        return;
    *count -= *first;
    memmove(items, (char *)items + *first * item_size, *count * item_size);
    *first = 0;
}

void image_loads_release(struct recorded_process *process, uint64_t time_ns)
{
    struct image_loads *loads = loads_of(process);
    uint64_t hold_ns = process->announcements.followers.count ? HOLD_FOR_FILES_NS : HOLD_NS;
    if (!process->session->is_recording && time_ns != UINT64_MAX)
        return;
    while (loads->first_held < loads->held.count &&
           (loads->held.items[loads->first_held]->read_ns + hold_ns < time_ns ||
            loads->held_bytes > MAX_HELD_BYTES))
        emit_image(process, loads->held.items[loads->first_held++]);
    while (loads->first_end < loads->ends.count &&
           loads->ends.items[loads->first_end].likely_ns + hold_ns < time_ns)
        emit_end(process, &loads->ends.items[loads->first_end++]);
    drop_released(loads->held.items, &loads->held.count, &loads->first_held, sizeof(void *));
    drop_released(loads->ends.items, &loads->ends.count, &loads->first_end,
                  sizeof *loads->ends.items);
}

void image_loads_finish(struct recorded_process *process)
{
    struct image_loads *loads = loads_of(process);
    image_loads_release(process, UINT64_MAX);
    if (process->session->is_recording)
        process->session->vanished_samples += loads->vanished_samples;
    VEC_FREE(loads->held);
    VEC_FREE(loads->ends);
    u64map_free(&loads->histories);
    free_places(loads);
    u64map_free(&loads->plain_names);
    string_pool_free(&loads->names);
}
