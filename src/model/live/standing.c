#include "model/live/standing.h"

#include "base/sort.h"

/* A mapping, or a load at the place where it is now. */
struct entry {
    struct shared shared;
    struct standing_account *account;
    struct kept_event *origin, *bytes; /* The second may be NULL. */
    uint64_t address, size, time_ns, used_ns, serial;
};

struct picked {
    uint64_t serial;
    const struct entry *entry;
    const struct range_map *map;
    uint32_t process;
};

static uint64_t end_of(uint64_t address, uint64_t size)
{
    return address + MIN(size, UINT64_MAX - address);
}

static size_t weight_of(const struct entry *entry)
{
    enum { NODE_BYTES = 96 };
    return NODE_BYTES + sizeof *entry + entry->origin->size +
           (entry->bytes ? entry->bytes->size : 0);
}

static void free_entry(struct shared *shared)
{
    struct entry *entry = (struct entry *)shared;
    entry->account->bytes -= weight_of(entry);
    shared_release(&entry->origin->shared);
    shared_release(entry->bytes ? &entry->bytes->shared : NULL);
    free(entry);
}

static struct entry *entry_at(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_find(map, address);
    return range ? (struct entry *)range->value : NULL;
}

static void put(struct range_map *map, struct entry entry)
{
    const struct entry *there = entry_at(map, entry.address);
    uint64_t end = end_of(entry.address, entry.size);
    if (end == entry.address || (there && there->time_ns > entry.time_ns)) /* It came very late. */
        return;
    entry.shared = (struct shared){1, free_entry};
    entry.used_ns = entry.time_ns;
    entry.serial = entry.account->serial++;
    entry.account->bytes += weight_of(&entry);
    shared_hold(&entry.origin->shared);
    struct entry *copy = xmemdup(&entry, sizeof entry);
    range_map_set(map, (struct range){entry.address, end, &copy->shared});
    shared_release(&copy->shared);
}

static void erase_code(struct standing *standing, uint64_t address, uint64_t size)
{
    for (size_t layer = 0; size && layer < STANDING_LAYER_COUNT; layer++)
        range_map_erase(&standing->code[layer], address, end_of(address, size));
}

static void apply_move(struct standing *standing, const struct event *event)
{
    const struct code_move_event *move = &event->move;
    struct entry moved[STANDING_LAYER_COUNT] = {0};
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++) {
        const struct entry *entry = entry_at(&standing->code[layer], move->from);
        if (entry && entry->address == move->from)
            moved[layer] =
                (struct entry){.account = entry->account,
                               .origin = (struct kept_event *)shared_hold(&entry->origin->shared),
                               .address = move->to,
                               .size = move->size,
                               .time_ns = event->time_ns};
    }
    erase_code(standing, move->from, move->size);
    erase_code(standing, move->to, move->size);
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++) {
        if (!moved[layer].origin)
            continue;
        put(&standing->code[layer], moved[layer]);
        shared_release(&moved[layer].origin->shared);
    }
}

static void apply_bytes(struct standing *standing, struct kept_event *kept)
{
    const struct code_bytes_event *bytes = &kept->event.bytes;
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++) {
        struct entry *entry = entry_at(&standing->code[layer], bytes->address);
        if (!entry || entry->bytes || entry->address != bytes->address ||
            entry->size != bytes->size || entry->time_ns != kept->event.time_ns)
            continue;
        entry->bytes = (struct kept_event *)shared_hold(&kept->shared);
        entry->account->bytes += kept->size;
    }
}

void standing_apply(struct standing *standing, struct standing_account *account,
                    struct kept_event *kept)
{
    const struct event *event = &kept->event;
    struct entry entry = {.account = account, .origin = kept, .time_ns = event->time_ns};
    if (event->kind == EVENT_MAPPING) {
        entry.address = event->mapping.address;
        entry.size = event->mapping.size;
        put(&standing->mappings, entry);
    } else if (event->kind == EVENT_CODE_LOAD) {
        entry.address = event->load.address;
        entry.size = event->load.size;
        put(&standing->code[event->load.details ? 2 : event->load.is_undated], entry);
    } else if (event->kind == EVENT_CODE_UNLOAD) {
        erase_code(standing, event->unload.address, event->unload.size);
    } else if (event->kind == EVENT_CODE_MOVE) {
        apply_move(standing, event);
    } else if (event->kind == EVENT_CODE_BYTES) {
        apply_bytes(standing, kept);
    }
}

struct standing standing_copy(const struct standing *standing)
{
    struct standing copy = {.mappings = range_map_copy(&standing->mappings)};
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++)
        copy.code[layer] = range_map_copy(&standing->code[layer]);
    return copy;
}

bool standing_has_code_at(const struct standing *standing, uint64_t address)
{
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++)
        if (entry_at(&standing->code[layer], address))
            return true;
    return false;
}

bool standing_is_shared_at(const struct standing *standing, uint64_t address)
{
    const struct entry *mapping = entry_at(&standing->mappings, address);
    return mapping && mapping->origin->event.mapping.is_shared;
}

void standing_drop_unused(struct standing *standing, uint64_t time_ns)
{
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++) {
        struct range_map *map = &standing->code[layer];
        const struct range *next;
        for (uint64_t address = 0; (next = range_map_next(map, address));) {
            address = next->end;
            if (((struct entry *)next->value)->used_ns < time_ns)
                range_map_erase(map, next->start, address);
        }
    }
}

void standing_free(struct standing *standing)
{
    range_map_free(&standing->mappings);
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++)
        range_map_free(&standing->code[layer]);
}

static void pick_entry(struct standing_pick *pick, const struct range_map *map, uint32_t process,
                       struct entry *entry)
{
    entry->used_ns = pick->time_ns;
    uint64_t *batch = u64map_slot(&pick->known, hash_u64(entry->serial) + process);
    if (*batch)
        return;
    *batch = pick->batch + 1;
    VEC_PUSH(pick->picked, (struct picked){entry->serial, entry, map, process});
}

void standing_pick_code(struct standing_pick *pick, const struct standing *standing,
                        uint32_t process, uint64_t address)
{
    for (size_t layer = 0; layer < STANDING_LAYER_COUNT; layer++) {
        struct entry *entry = entry_at(&standing->code[layer], address);
        if (!entry)
            continue;
        /* In shared memory, the parent's present counts and not what a child got from it. */
        if (entry->origin->event.load.process == process ||
            !standing_is_shared_at(standing, address))
            pick_entry(pick, &standing->code[layer], process, entry);
    }
}

void standing_pick_mappings(struct standing_pick *pick, const struct standing *standing,
                            uint32_t process)
{
    const struct range_map *map = &standing->mappings;
    for (const struct range *range = range_map_next(map, 0); range;
         range = range_map_next(map, range->end))
        pick_entry(pick, map, process, (struct entry *)range->value);
}

/* The parts of a body that were unloaded. */
static void emit_holes(const struct picked *picked, struct event_sink *sink)
{
    const struct entry *entry = picked->entry;
    uint64_t end = end_of(entry->address, entry->size);
    for (uint64_t address = entry->address; address < end;) {
        const struct range *next = range_map_next(picked->map, address);
        uint64_t hole_end = next ? MIN(next->start, end) : end;
        if (hole_end > address)
            EMIT(sink, EVENT_CODE_UNLOAD, entry->time_ns + 1,
                 .unload = {picked->process, address, hole_end - address});
        address = next ? next->end : end;
    }
}

static void emit_picked(const struct picked *picked, bool with_bytes, struct event_sink *sink)
{
    const struct entry *entry = picked->entry;
    struct event event = entry->origin->event;
    event.time_ns = entry->time_ns;
    if (event.kind == EVENT_MAPPING) {
        event.mapping.process = picked->process;
        sink->emit(sink, &event);
        return;
    }
    if (!with_bytes || event.load.address != entry->address || event.load.size != entry->size)
        event.load.bytes = NULL;
    if (with_bytes && entry->bytes)
        event.load.bytes = entry->bytes->event.bytes.bytes;
    event.load.process = picked->process;
    event.load.address = entry->address;
    event.load.size = entry->size;
    sink->emit(sink, &event);
    emit_holes(picked, sink);
}

/* At equal times the later event wins, so what has gone out and lies over this must go again. */
static void repeat_what_covers(struct standing_pick *pick, struct picked picked)
{
    const struct entry *below = picked.entry;
    for (const struct range *range = range_map_next(picked.map, below->address);
         range && range->start < end_of(below->address, below->size);
         range = range_map_next(picked.map, range->end)) {
        const struct entry *entry = (struct entry *)range->value;
        uint64_t key = hash_u64(entry->serial) + picked.process;
        uint64_t batch = u64map_get(&pick->known, key);
        if (!batch || batch > pick->batch || entry->time_ns != below->time_ns ||
            entry->serial < below->serial)
            continue;
        *u64map_slot(&pick->known, key) = pick->batch + 1;
        VEC_PUSH(pick->picked, (struct picked){entry->serial, entry, picked.map, picked.process});
    }
}

void standing_emit(struct standing_pick *pick, bool with_bytes, struct event_sink *sink)
{
    if (!pick->picked.count)
        return;
    for (size_t i = 0; i < pick->picked.count; i++)
        repeat_what_covers(pick, pick->picked.items[i]);
    VEC_SORT_BY(pick->picked, .serial);
    VEC_FOR (picked, pick->picked)
        emit_picked(picked, with_bytes, sink);
    pick->picked.count = 0;
    pick->batch++;
}

void standing_pick_free(struct standing_pick *pick)
{
    VEC_FREE(pick->picked);
    u64map_free(&pick->known);
}
