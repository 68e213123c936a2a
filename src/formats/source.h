/* The kinds of file that a profile can be read from. */
#pragma once

#include "base/file.h"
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

/* Adds the one kind whose reader lies in a higher layer. */
void source_add_format(const struct source_format *format);

struct opened_source {
    struct source_file file;            /* Decompressed. */
    const struct source_format *format; /* NULL if it is of no known kind. */
    char *damage;                       /* Why decompression stopped early, or NULL. */
    struct file_contents contents;
    uint8_t *expanded;
};

/* The caller closes `source`, after an error too. */
struct error *source_open(const char *path, struct opened_source *source);
void source_close(struct opened_source *source);

/* Why a source that is damaged, empty or of no known kind cannot be used. */
struct error *source_refusal(const struct opened_source *source);

/* Emits its events, or refuses it. It may be called again. */
struct error *source_emit(const struct opened_source *source, struct event_sink *sink);

/* Reads a file of any known kind, plain or compressed with zstd. `format` gets the kind's name. */
struct error *source_read(const char *path, struct event_sink *sink, const char **format);
