/* The .jbp file: events, in compressed blocks that are only ever appended. See docs/jbp.md. */
#pragma once

#include "formats/source.h"

extern const struct source_format jbp_format;

struct jbp_writer;

/* Writes to `fd`, which stays the caller's. */
struct jbp_writer *jbp_writer_new(int fd);

/* For adding events to a file that is complete. End it with jbp_writer_flush and _free. */
struct jbp_writer *jbp_writer_for_appending(int fd);

struct event_sink *jbp_writer_sink(struct jbp_writer *writer);

/* Puts every event so far in the file. Returns 0, or the errno value of the first write that
 * failed; nothing is written after that one. */
int jbp_writer_flush(struct jbp_writer *writer);

/* Flushes, marks the file as complete and frees the writer. */
int jbp_writer_finish(struct jbp_writer *writer);

/* Frees it, and writes no more. */
void jbp_writer_free(struct jbp_writer *writer);
