/* From what a user typed to the bodies that are meant. */
#pragma once

#include "report/annotate/annotator.h"

/* A body that a function is, or is inlined in. */
struct match {
    const char *name, *file; /* The function's. They are the profile's strings. */
    uint32_t line;
    uint32_t body;
    uint64_t self, total; /* For an inlined function, of its own part of the body. */
    bool is_inlined;
};

typedef VEC(struct match) matches;

/* All are hottest first. */
struct choice {
    matches chosen;
    matches inlined;    /* Where the chosen function is inlined as well. */
    matches candidates; /* If the name is unclear: each function once, with its hottest body. */
};

/* `name` is a function, a pattern, a body's id, an address or FILE:LINE. NULL is the hottest
 * function. With `takes_all`, every match is chosen, and NULL matches everything. The caller frees
 * `choice`, after an error too. */
struct error *choice_make(struct annotator *annotator, const char *name, bool takes_all,
                          struct choice *choice);
void choice_free(struct choice *choice);
