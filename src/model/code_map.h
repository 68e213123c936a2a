/* The code map: what was at an address, in a process, at a moment. */
#pragma once

#include "base/clock.h"
#include "model/profile.h"

/* How long code may have run before a runtime that announces late gets round to it. */
#define MAX_LATENESS_NS (5 * NS_PER_S)

/* Changes to an address space other than loads, with the profile's own indexes. */
struct code_changes {
    VEC(struct event) events; /* EVENT_MAPPING, EVENT_CODE_MOVE and EVENT_CODE_UNLOAD. */
    VEC(struct event) patches;
};

/* The profile's processes, modules and codes must be complete. It must outlive the map. */
struct code_map *code_map_new(const struct profile *profile, const struct code_changes *changes);
void code_map_free(struct code_map *map);

struct code_place {
    uint32_t code;   /* Announced code, or NO_ID. */
    uint32_t module; /* Failing that, what was mapped there, or NO_ID. */
    uint64_t offset; /* As in struct frame. */
    uint64_t region; /* Where the module's mapping starts. */
    /* A perf map replaced the code at about this time, and we cannot tell which of the two ran. */
    bool is_ambiguous;
    uint64_t from_ns, until_ns; /* The answer is the same throughout [from_ns, until_ns). */
};

struct code_place code_map_find(const struct code_map *map, uint32_t process, uint64_t address,
                                uint64_t time_ns);

/* Whether other code replaced any of a body, or it was unloaded, and if so when. */
bool code_map_was_replaced(struct code_map *map, uint32_t code, uint64_t *time_ns);

/* Whether that end was an unload, with no other code in its place. */
bool code_map_was_unloaded(struct code_map *map, uint32_t code);
