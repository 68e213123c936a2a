/* What was compiled: one row for each load of code. */
#pragma once

#include "report/fields.h"

struct code_list_options {
    const char *name; /* A pattern for the function or the announced name, or NULL. */
    uint32_t pid;     /* 0 for all. */
    size_t limit;     /* Keeps the most sampled loads, and then the latest. */
    bool is_json;
};

/* Fails if there is code, and none of it matches. */
struct error *code_list_print(struct profile *profile, const struct code_list_options *options,
                              const struct terminal *out);
