/* What the profile is told of images. That waits a little, until two things are known: whether the
 * process tells of the same code in another way, and whether its code comes and goes so fast that
 * the time between two looks cannot be vouched for. */
#pragma once

#include "base/intern.h"
#include "formats/event.h"
#include "record/announced/image.h"

struct recorded_process;

/* A function went between `sure_ns` and `likely_ns`. */
struct image_end {
    uint64_t address, size;
    uint64_t sure_ns, likely_ns;
    uint64_t shortest_life_ns; /* Of its image, or another of that time. */
    uint64_t samples;          /* From after `sure_ns`. */
    bool was_replaced, went_unwatched;
};

/* A zeroed one is ready. */
struct image_loads {
    VEC(struct image *) held;
    VEC(struct image_end) ends;
    size_t first_held, first_end; /* Those before have been released. */
    size_t held_bytes;
    struct u64map places;    /* By address: what has been told of the code that starts there. */
    struct u64map histories; /* By fingerprint. */
    struct u64map plain_names;
    struct string_pool names;
    uint64_t vanished_samples;
    bool has_turnover; /* Images have come after others went. */
    bool has_held_any;
};

/* From when on the image's addresses are known to have been its own. */
uint64_t image_loads_start_ns(const struct image_loads *loads, const struct image *image);

void image_loads_hold(struct recorded_process *process, struct image *image);
void image_loads_note_gone(struct image_loads *loads, const struct image *image);
void image_loads_hold_end(struct recorded_process *process, const struct image_end *end);

/* Takes note of a load from another source. */
void image_loads_note_other(struct recorded_process *process, const struct event *event);

/* A profile takes a jitdump's load for a repeat if an image ever had that very place. This emits
 * one that is new so that it stands, and returns whether it did. */
bool image_loads_pass_on_reuse(struct recorded_process *process, struct event event);

/* Emits what has waited long enough. */
void image_loads_release(struct recorded_process *process, uint64_t time_ns);

/* Emits the rest, and tells the session how many samples lost their names. */
void image_loads_finish(struct recorded_process *process);
