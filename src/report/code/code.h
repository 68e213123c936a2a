/* What the JIT did, for a person or as JSON. */
#pragma once

#include "report/fields.h"

enum code_view {
    CODE_DEFAULT, /* The overview, or with a name its story; in JSON, the loads. */
    CODE_LOADS,
    CODE_FUNCTIONS,
    CODE_TIERS,
    CODE_FINDINGS,
    CODE_TIMELINE,
    CODE_EVENTS,
};

struct code_options {
    enum code_view view;
    const char *name;        /* Or NULL. */
    uint32_t pid;            /* 0 for all. */
    uint64_t from_ns, to_ns; /* Of a timeline, as in struct sample_filter. */
    size_t limit;
    bool is_json;
};

/* Fails if there is code, and none of it matches. */
struct error *code_report_print(struct profile *profile, const struct code_options *options,
                                const struct terminal *out);
