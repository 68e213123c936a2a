/* The text of source files that a profile names. A path is only a profiled program's word, so
 * nothing is read but regular files, up to a size. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"

struct source_text {
    char *text; /* NULL if the file is not at hand. */
    VEC(uint32_t) line_starts;
    bool is_newer; /* It was changed after the recording began. */
};

struct source_texts {
    const char *root;      /* See file_hold. */
    const char *directory; /* Where to look first, under each tail of a path; or NULL. */
    uint64_t recorded_ns;  /* In calendar time, or 0. */
    struct u64map by_path;
    size_t bytes_held;
};

/* `path` must be interned. */
const struct source_text *source_text_of(struct source_texts *texts, const char *path);
void source_texts_free(struct source_texts *texts);

/* A line without its indentation, cut if it is very long, which the caller frees; or NULL. */
char *source_text_line(const struct source_text *source, uint32_t line);
