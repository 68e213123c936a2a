/* The life of an image's code in one process, of which we have only looks. */
#pragma once

#include "record/announced/image.h"

struct recorded_process;
struct live_code;

struct sighting {
    struct image *image;       /* Held. */
    uint64_t checked_ns;       /* It was registered then. */
    uint64_t remapped_ns;      /* The first time since that its memory was mapped anew, or 0. */
    uint64_t late_samples;     /* From after it was last known to be there. */
    uint64_t true_ns, gone_ns; /* It went between these two; 0 while it has not. */
    bool went_unwatched;       /* More than one look lay between the two. */
};

struct sighting *sighting_of(struct recorded_process *process, struct image *image);

/* The last time at which it is known to have been registered. */
uint64_t sighting_true_ns(const struct recorded_process *process, const struct sighting *sighting);

/* Gives a new image's code to the unwinder, and in due course to the profile. */
void image_code_begin(struct recorded_process *process, struct image *image);

/* The image is no longer registered. Its code stays for the samples that are on their way. */
void image_code_end(struct recorded_process *process, struct sighting *sighting);

/* An image came and went, or may have, after this short a time. */
void image_code_note_loss(struct recorded_process *process, uint64_t life_ns);

/* The shortest life of the images that went lately; UINT64_MAX if none did. */
uint64_t image_code_recent_life_ns(const struct recorded_process *process, uint64_t time_ns);

/* Takes the code of ended images out of the address space. */
void image_code_clear(struct recorded_process *process);

/* The process has ended, and what happened after the last look will never be known. */
void image_code_finish(struct recorded_process *process);
