/* Every stretch of machine code that a profile knows, with its samples by instruction. */
#pragma once

#include "report/selection.h"

enum body_kind {
    BODY_GENERATED,
    BODY_NATIVE,
    BODY_REGION, /* Generated code with no name, as far as its bytes were kept. */
};

struct body {
    uint64_t address, size; /* A native function's address is its module's own. */
    uint64_t self, total;
    uint64_t sampled_ns; /* The time of one of its samples, or 0. */
    enum body_kind kind;
    uint32_t index;    /* Into the profile's codes or natives, or NO_ID. */
    uint32_t function; /* NO_ID until body_function has been asked. */
    uint32_t process, module;
    uint32_t first_site, site_count;
};

/* An offset in a body that is in some stack. */
struct site {
    uint64_t offset;
    uint64_t self;
    uint64_t in_calls;  /* The offset is then that of the call's last byte. */
    uint64_t in_kernel; /* It is then where the thread was to go on. */
    uint64_t sampled_ns;
    uint64_t callee_samples;
    uint32_t callee; /* The function that most of the calls led to. */
    uint32_t body;
    uint32_t number; /* From 1, in the order in which they were found. */
};

struct bodies {
    struct profile *profile;
    VEC(struct body) all;   /* An index here is a body's id. The profile's codes come first. */
    VEC(struct site) sites; /* By body, and then by offset. */
    uint32_t *site_numbers; /* For each stack, that of its last machine frame; or 0. */
    uint64_t sample_count;
};

struct bodies bodies_of(struct profile *profile, const struct selection *selection);
void bodies_free(struct bodies *bodies);

/* The profile's record of a body, or NULL if it has none. */
const struct code *body_code(const struct bodies *bodies, uint32_t id);

/* Valid until the next call. */
const struct function *body_function(struct bodies *bodies, uint32_t id);

const char *body_tier(struct bodies *bodies, uint32_t id);

/* When a body was replaced or unloaded; UINT64_MAX if never, and 0 if nobody knows when. */
uint64_t body_end_ns(const struct bodies *bodies, uint32_t id);

/* The entry of a line table that covers an offset, or NO_ID. */
uint32_t code_line_at(const struct code *code, uint64_t offset);

/* A function that was found in a binary has an index only for as long as this search lasts. */
static inline bool body_has_id(const struct body *body)
{
    return body->index != NO_ID || body->kind == BODY_REGION;
}

static inline uint64_t site_samples(const struct site *site)
{
    return site->self + site->in_calls + site->in_kernel;
}
