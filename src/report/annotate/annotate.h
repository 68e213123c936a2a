/* The annotate command's output: the bodies of a choice as listings, as JSON or as bytes. */
#pragma once

#include "report/annotate/print.h"

struct annotate_options {
    struct listing_look look;
    const char *source_directory; /* Or NULL. */
    size_t limit;                 /* On bodies. */
    bool is_json;
};

/* Fails if none of the bodies has bytes. */
struct error *annotate_print(struct annotator *annotator, const struct choice *choice,
                             const struct annotate_options *options, const struct terminal *out);

/* The functions that an unclear name may mean. */
void annotate_print_candidates(struct annotator *annotator, const struct choice *choice,
                               const struct terminal *out);

/* The first of the bodies that has bytes. The caller frees the image, after an error too. */
struct error *annotate_find_bytes(struct annotator *annotator, const struct choice *choice,
                                  uint32_t *id, struct code_image *image);
