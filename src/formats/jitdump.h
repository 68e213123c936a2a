/* perf's jitdump, read as a file of its own. code_stream.h follows one that grows. */
#pragma once

#include "formats/jitdump/record.h"
#include "formats/source.h"

extern const struct source_format jitdump_format;

/* `bytes` runs from the record's start to that of the next one of a known kind, or to the end of
 * the file, whatever size the record declares. */
typedef void jitdump_visit_fn(void *context, const struct jitdump_record *record,
                              struct cursor bytes);

/* Finds the records as reading does, the header first, and decodes none. */
void jitdump_walk(const struct source_file *file, jitdump_visit_fn *visit, void *context);
