/* What is shared between the listings of one profile, and the bytes that each is made from. */
#pragma once

#include "model/code_bytes.h"
#include "report/annotate/binaries.h"
#include "report/annotate/bodies.h"
#include "report/annotate/disassembler.h"

#define NO_TIME UINT64_MAX

/* Larger bodies are not listed. No compiler comes near it. */
enum { MAX_BODY_BYTES = 64 << 20 };

struct annotator_options {
    struct sample_filter filter;
    enum syntax syntax;
    uint64_t at_ns; /* Since the profile's start, or NO_TIME for the code as it mostly ran. */
    bool as_emitted;
    int live_pid; /* The running process that the profile was just taken from, or 0. */
};

/* Something that the JIT reported of a place in a body. */
struct pinned_activity {
    uint32_t code, activity;
};

struct annotator {
    struct profile *profile;
    struct annotator_options options;
    struct bodies bodies;
    struct module_files files;
    VEC(struct pinned_activity) pinned; /* By code. */
    struct disassembler *disassembler;
    uint16_t machine;          /* Which that is for. */
    struct u64map bodies_read; /* From the live process. */
    char root[sizeof "/proc/2147483647/root"];
};

struct error *annotator_open(struct profile *profile, const struct annotator_options *options,
                             struct annotator **result);
void annotator_close(struct annotator *annotator);
DEFINE_AUTO(struct annotator *, annotator_close)

struct body_image {
    struct code_image image;
    uint64_t time_ns; /* The moment that it stands for. */
    bool is_from_binary;
};

/* The caller frees the image in it. */
struct body_image annotator_image(struct annotator *annotator, uint32_t id);

/* The disassembler stays the annotator's, and is valid until the next call. */
struct error *annotator_disassembler(struct annotator *annotator, uint32_t id,
                                     struct disassembler **result);
