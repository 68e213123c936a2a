#include "model/code_map.h"

#include "base/saturating.h"
#include "model/timeline.h"
#include "runtimes/runtime.h"

/* Announced code and mappings are kept apart, because a change of protection reports a mapping
 * anew and must not hide the code in it. */
enum layer { LAYER_CODE, LAYER_MAPPINGS, LAYER_COUNT };

/* An entry of the code layer holds a code's index, or one of these. */
#define UNLOADED NO_ID
#define MOVED_AWAY (NO_ID - 1)
#define UNRESOLVED_MOVE 0x80000000u /* Plus the index of the move's event. */

struct space {
    struct timeline layers[LAYER_COUNT];
    /* The nearest ancestor that has entries in a layer, and when our line left it. */
    struct heritage {
        uint32_t process;
        uint64_t time_ns;
    } inherited[LAYER_COUNT];
    bool announces_late;
};

struct code_end {
    uint64_t time_ns;
    bool has_ended, was_unloaded;
};

struct code_map {
    const struct profile *profile;
    struct space *spaces;
    VEC(struct mapping_event) mappings;
    bool *is_late_module;  /* It belongs to a runtime that announces late. */
    struct code_end *ends; /* For each code. Made when first asked for. */
};

/* The nearest entries that a process sees, its ancestors' included. */
struct sighting {
    const struct timeline_entry *current, *next;
    const struct timeline_entry *ancestors_next; /* Came after the fork, at `fork_ns`. */
    uint64_t fork_ns;
};

static struct sighting look_up(const struct code_map *map, enum layer layer, uint32_t process,
                               uint64_t address, uint64_t time_ns, bool is_shared)
{
    const struct space *space = &map->spaces[process];
    struct timeline_neighbours own = timeline_find(&space->layers[layer], address, time_ns);
    struct sighting sighting = {.current = own.current, .next = own.next};
    while (!sighting.current && space->inherited[layer].process != NO_ID) {
        struct heritage heritage = space->inherited[layer];
        space = &map->spaces[heritage.process];
        struct timeline_neighbours found =
            timeline_find(&space->layers[layer], address, is_shared ? time_ns : heritage.time_ns);
        sighting.current = found.current;
        if (is_shared) {
            if (found.next && (!sighting.next || found.next->time_ns < sighting.next->time_ns))
                sighting.next = found.next;
        } else if (!sighting.ancestors_next) {
            sighting.ancestors_next = found.next;
            sighting.fork_ns = heritage.time_ns;
        }
    }
    return sighting;
}

static const struct code *code_of(const struct code_map *map, const struct timeline_entry *entry)
{
    bool is_code = entry && entry->value < map->profile->codes.count;
    return is_code ? &map->profile->codes.items[entry->value] : NULL;
}

static void place(struct code_map *map, enum layer layer, uint32_t process, uint64_t address,
                  uint64_t size, uint64_t time_ns, uint32_t value)
{
    timeline_add(
        &map->spaces[process].layers[layer],
        (struct timeline_entry){address, saturating_sum(address, size), time_ns, .value = value});
}

static void add_change(struct code_map *map, const struct event *event, uint32_t index)
{
    if (event->kind == EVENT_MAPPING) {
        const struct mapping_event *mapping = &event->mapping;
        place(map, LAYER_MAPPINGS, mapping->process, mapping->address, mapping->size,
              event->time_ns, (uint32_t)map->mappings.count);
        VEC_PUSH(map->mappings, *mapping);
        map->spaces[mapping->process].announces_late |= map->is_late_module[mapping->module];
    } else if (event->kind == EVENT_CODE_MOVE) {
        const struct code_move_event *move = &event->move;
        place(map, LAYER_CODE, move->process, move->from, move->size, event->time_ns, MOVED_AWAY);
        place(map, LAYER_CODE, move->process, move->to, move->size, event->time_ns,
              UNRESOLVED_MOVE + index);
    } else {
        const struct code_unload_event *unload = &event->unload;
        place(map, LAYER_CODE, unload->process, unload->address, unload->size, event->time_ns,
              UNLOADED);
    }
}

/* In order of time, so that code which moves twice is found at its second address. */
static void resolve_moves(struct code_map *map, uint32_t process,
                          const struct code_changes *changes)
{
    VEC_FOR (entry, map->spaces[process].layers[LAYER_CODE].entries) {
        if (entry->value < UNRESOLVED_MOVE || entry->value >= MOVED_AWAY)
            continue;
        uint64_t from = changes->events.items[entry->value - UNRESOLVED_MOVE].move.from;
        const struct timeline_entry *source =
            entry->time_ns
                ? look_up(map, LAYER_CODE, process, from, entry->time_ns - 1, false).current
                : NULL;
        entry->value = code_of(map, source) && source->start == from ? source->value : UNLOADED;
    }
}

static void seal_space(struct code_map *map, uint32_t index)
{
    const struct process *process = &map->profile->processes.items[index];
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct heritage heritage = {process->forked_from, process->start_ns};
        if (heritage.process != NO_ID && !map->spaces[heritage.process].layers[layer].entries.count)
            heritage = map->spaces[heritage.process].inherited[layer];
        map->spaces[index].inherited[layer] = heritage;
        timeline_seal(&map->spaces[index].layers[layer]);
    }
}

struct code_map *code_map_new(const struct profile *profile, const struct code_changes *changes)
{
    struct code_map *map = xcalloc(1, sizeof *map);
    map->profile = profile;
    map->spaces = xcalloc(profile->processes.count, sizeof *map->spaces);
    map->is_late_module = xcalloc(profile->modules.count, sizeof *map->is_late_module);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct runtime *runtime = runtime_of_binary(profile->modules.items[i].path);
        map->is_late_module[i] = runtime && runtime->announces_late;
    }
    /* Changes first: at equal times a load is the later event. */
    for (uint32_t i = 0; i < changes->events.count; i++)
        add_change(map, &changes->events.items[i], i);
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        place(map, LAYER_CODE, code->process, code->address, code->size, code->time_ns, i);
    }
    for (uint32_t process = 0; process < profile->processes.count; process++) {
        seal_space(map, process);
        resolve_moves(map, process, changes);
    }
    return map;
}

void code_map_free(struct code_map *map)
{
    if (!map)
        return;
    for (size_t process = 0; process < map->profile->processes.count; process++)
        for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
            timeline_free(&map->spaces[process].layers[layer]);
    VEC_FREE(map->mappings);
    free(map->ends);
    free(map->is_late_module);
    free(map->spaces);
    free(map);
}

/* Narrows the place's span of time so that it does not reach across `boundary_ns`. */
static void split_at(struct code_place *place, uint64_t time_ns, uint64_t boundary_ns)
{
    if (boundary_ns <= time_ns)
        place->from_ns = MAX(place->from_ns, boundary_ns);
    else
        place->until_ns = MIN(place->until_ns, boundary_ns);
}

static void split_around(struct code_place *place, uint64_t time_ns, const struct sighting *seen)
{
    if (seen->current)
        split_at(place, time_ns, seen->current->time_ns);
    if (seen->next)
        split_at(place, time_ns, seen->next->time_ns);
}

/* A perf map's line that arrived after the moment in question, and may yet be what ran. */
static const struct timeline_entry *late_line(const struct code_map *map,
                                              const struct sighting *seen)
{
    const struct code *inherited = code_of(map, seen->ancestors_next);
    if (inherited && inherited->is_undated && inherited->earliest_ns < seen->fork_ns)
        return seen->ancestors_next;
    const struct code *own = code_of(map, seen->next);
    return own && own->is_undated ? seen->next : NULL;
}

static bool have_same_name(const struct code *a, const struct code *b)
{
    return strcmp(a->name, b->name) == 0;
}

/* Whether a line that came along with `late`, as from one buffer, gives the address another name.
 */
static bool has_rival(const struct code_map *map, const struct timeline_entry *late,
                      uint64_t address)
{
    const struct code *line = code_of(map, late);
    struct timeline_neighbours found =
        timeline_find(&map->spaces[line->process].layers[LAYER_CODE], address, late->time_ns);
    const struct code *others[] = {code_of(map, found.current), code_of(map, found.next)};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i] && others[i]->is_undated && others[i]->earliest_ns <= line->earliest_ns &&
            !have_same_name(others[i], line))
            return true;
    return false;
}

struct code_place code_map_find(const struct code_map *map, uint32_t process, uint64_t address,
                                uint64_t time_ns)
{
    struct code_place place = {
        .code = NO_ID, .module = NO_ID, .offset = address, .until_ns = UINT64_MAX};
    struct sighting mapped = look_up(map, LAYER_MAPPINGS, process, address, time_ns, false);
    const struct mapping_event *mapping =
        mapped.current ? &map->mappings.items[mapped.current->value] : NULL;
    struct sighting announced =
        look_up(map, LAYER_CODE, process, address, time_ns, mapping && mapping->is_shared);
    split_around(&place, time_ns, &mapped);
    split_around(&place, time_ns, &announced);

    bool is_in_binary = false;
    if (mapping) {
        place.module = mapping->module;
        place.region = mapping->address;
        is_in_binary = map->profile->modules.items[mapping->module].kind != MODULE_MEMORY;
        if (is_in_binary)
            place.offset = address - mapping->address + mapping->module_address;
    }

    const struct timeline_entry *entry = code_of(map, announced.current) ? announced.current : NULL;
    if (entry && is_in_binary && entry->time_ns && entry->time_ns < mapped.current->time_ns)
        entry = NULL; /* A library took the place of freed code. */

    const struct timeline_entry *late = late_line(map, &announced);
    if (late && !entry && !is_in_binary) {
        entry = late;
        place.is_ambiguous = has_rival(map, late, address);
    } else if (late && entry &&
               (!have_same_name(code_of(map, late), code_of(map, entry)) ||
                has_rival(map, late, address))) {
        uint64_t earliest_ns = code_of(map, late)->earliest_ns;
        split_at(&place, time_ns, earliest_ns);
        place.is_ambiguous = earliest_ns <= time_ns;
    }
    const struct code *coming = code_of(map, announced.next);
    if (!entry && !is_in_binary && coming && coming->details &&
        map->spaces[process].announces_late) {
        uint64_t earliest_ns = coming->time_ns - MIN(coming->time_ns, MAX_LATENESS_NS);
        split_at(&place, time_ns, earliest_ns);
        entry = earliest_ns <= time_ns ? announced.next : NULL;
    }
    if (entry && !place.is_ambiguous) {
        place.code = entry->value;
        place.offset = address - entry->start;
    }
    return place;
}

static void find_ends(struct code_map *map)
{
    map->ends = xcalloc(map->profile->codes.count, sizeof *map->ends);
    for (uint32_t process = 0; process < map->profile->processes.count; process++) {
        const struct timeline *timeline = &map->spaces[process].layers[LAYER_CODE];
        AUTO(free) uint32_t *successors = timeline_successors(timeline);
        for (size_t i = 0; i < timeline->entries.count; i++) {
            const struct timeline_entry *entry = &timeline->entries.items[i];
            if (!code_of(map, entry) || code_of(map, entry)->process != process)
                continue;
            const struct timeline_entry *successor =
                successors[i] == UINT32_MAX ? NULL : &timeline->entries.items[successors[i]];
            struct code_end end = {0};
            if (successor && successor->value != MOVED_AWAY)
                end = (struct code_end){successor->time_ns, true, successor->value == UNLOADED};
            map->ends[entry->value] = end;
        }
    }
}

static struct code_end end_of_code(struct code_map *map, uint32_t code)
{
    if (!map->ends)
        find_ends(map);
    return map->ends[code];
}

bool code_map_was_replaced(struct code_map *map, uint32_t code, uint64_t *time_ns)
{
    struct code_end end = end_of_code(map, code);
    *time_ns = end.time_ns;
    return end.has_ended;
}

bool code_map_was_unloaded(struct code_map *map, uint32_t code)
{
    return end_of_code(map, code).was_unloaded;
}
