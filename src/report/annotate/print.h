/* A listing for a person, and as JSON. */
#pragma once

#include "report/annotate/choice.h"
#include "report/annotate/listing.h"
#include "report/annotate/source_text.h"
#include "report/json.h"
#include "report/terminal.h"

struct listing_look {
    bool shows_bytes, shows_counts;
    bool is_hot_only; /* Leaves out what is far from any sample or change. */
};

struct printer {
    struct annotator *annotator;
    struct source_texts *sources;
    struct listing_look look;
    const struct terminal *out;
};

void print_heading(const struct printer *printer, const struct listing *listing,
                   const struct match *match);
void print_rows(const struct printer *printer, const struct listing *listing);

json_t *listing_as_json(const struct printer *printer, const struct listing *listing,
                        const struct match *match);

/* Why a body has no bytes. */
const char *why_no_bytes(const struct code_image *image);

/* A row's bytes in hex, with "??" for an unknown one. */
struct hex_bytes {
    char text[2 * 15 + 1];
};

struct hex_bytes hex_bytes_of(const struct code_image *image, const struct row *row);
