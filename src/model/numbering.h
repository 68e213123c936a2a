/* From a source's own numbers to indexes in the profile. A number whose definition was in a damaged
 * part of a file gets a stand-in. */
#pragma once

#include "model/profile.h"

struct numbering {
    struct profile *profile;
    struct u64map processes, threads, modules; /* Indexes plus 1. */
};

uint32_t numbering_process(struct numbering *numbering, uint32_t id);
uint32_t numbering_module(struct numbering *numbering, uint32_t id);

/* A stand-in is put in the process with the index `process`, or for NO_ID in the first. */
uint32_t numbering_thread(struct numbering *numbering, uint32_t id, uint32_t process);

void numbering_free(struct numbering *numbering);
