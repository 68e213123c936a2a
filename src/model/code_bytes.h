/* The bytes of generated code over time: as emitted, as they ran, and how far to trust them. */
#pragma once

#include "model/profile.h"

enum code_trust {
    CODE_ABSENT,    /* The source has no bytes for it. */
    CODE_FAKED,     /* What was announced is not what runs, so it is withheld. */
    CODE_ANNOUNCED, /* The runtime's word, which nothing has checked. */
    CODE_READ,      /* Read from the process. */
};

/* Code at one moment. */
struct code_image {
    enum code_trust trust;
    /* NULL, or a clause for the user: why the bytes are absent or faked, or what they may lack. */
    const char *caveat;
    uint64_t address; /* Where it was at that moment, which relative operands depend on. */
    uint64_t size;
    uint8_t *bytes; /* NULL if absent or faked. */
    /* NULL if every byte is known. Else one flag a byte, set where `bytes` is not what ran: a patch
     * came without its bytes, or an operand was announced before it was filled in. */
    bool *is_unknown;
};

void code_image_free(struct code_image *image);

/* A body with every change up to and including `time_ns`. Before its load, it is as emitted. */
struct code_image code_bytes_at(const struct profile *profile, uint32_t code, uint64_t time_ns);

/* A body before any change: as announced, or failing that as first read. */
struct code_image code_bytes_emitted(const struct profile *profile, uint32_t code);

/* A body's rows of `profile->patches`, in order of time. */
struct code_patches {
    const struct code_patch *items;
    size_t count;
};

struct code_patches code_bytes_changes(const struct profile *profile, uint32_t code);

/* The moment that best stands for "as it ran": one in the state that had the most samples, or in
 * its last state if it had none. Takes a pass over the samples if the body ever changed. */
uint64_t code_bytes_running_ns(const struct profile *profile, uint32_t code);

/* Generated code that has no name: the unbroken stretch of kept bytes around a sampled address of a
 * process, as it was at about `time_ns`. It need not start or end with a whole instruction. */
struct code_image code_bytes_around(const struct profile *profile, uint32_t process,
                                    uint64_t address, uint64_t time_ns);

/* Where a body was at that time. */
uint64_t code_bytes_address(const struct profile *profile, uint32_t code, uint64_t time_ns);

/* NULL unless the body's `bytes` cannot be its code, and then the reason. */
const char *code_bytes_why_faked(const struct profile *profile, uint32_t code);

/* Takes what a body holds in a live process now. `bytes` has its whole size, and is copied. It is
 * ignored if the memory seems to be no longer the body's. */
void code_bytes_add_reading(struct profile *profile, uint32_t code, const uint8_t *bytes,
                            uint64_t time_ns);
