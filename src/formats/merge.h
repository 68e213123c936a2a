/* Several files as one source of events. docs/inputs.md has the rules. */
#pragma once

#include "formats/event.h"

#include "base/error.h"

/* `paths` is ended by NULL. With one, this is source_read. Among several, one that cannot be read
 * is skipped with a note, and it is an error only if all are. `format` gets the name of their kind,
 * or "merged" if they differ. */
struct error *sources_read(const char *const *paths, struct event_sink *sink, const char **format);
