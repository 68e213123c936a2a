/* The kinds of file that a profile can be read from. */
#pragma once

#include "base/error.h"
#include "formats/event.h"

struct source_file {
    const char *path; /* For messages, and for what only the name says, such as a map's pid. */
    const uint8_t *data;
    size_t size;
};

struct source_format {
    const char *name;
    bool (*recognises)(const uint8_t *data, size_t size);
    /* Damage becomes a note beside whatever was good. It is an error only if nothing was. */
    struct error *(*read)(const struct source_file *file, struct event_sink *sink);
};

/* Reads a file of any known kind, plain or compressed with zstd. `format` gets the kind's name. */
struct error *source_read(const char *path, struct event_sink *sink, const char **format);
