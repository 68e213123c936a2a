/* A perf map, read as a file of its own. code_stream.h follows one that grows. */
#pragma once

#include "base/span.h"
#include "formats/source.h"

extern const struct source_format perf_map_format;

enum map_line_kind {
    MAP_LINE_ENTRY,
    MAP_LINE_BLANK,
    MAP_LINE_MALFORMED,
    MAP_LINE_WRAPS,
    MAP_LINE_TOO_LONG
};

struct map_entry {
    uint64_t address, size;
    struct span size_text, name;
};

/* `line` is without its end. A comment counts as blank. `entry` is set if it is one, or wraps. */
enum map_line_kind perf_map_parse_line(struct span line, struct map_entry *entry);
