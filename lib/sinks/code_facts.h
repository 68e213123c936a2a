/* What the sinks for profilers need of a function, in forms that they share. */
#pragma once

#include "lib/sink.h"

/* Puts `size` bytes of the event's code in `copy`: those handed over with a load, or else those at
 * its address. Returns 0; -ENOMEM; or -EFAULT, with zeros for what could not be read. */
int jbi_code_copy(struct jbi_buffer *copy, const struct jbi_event *event, uint32_t size);

/* A stretch of code, never empty, that comes from one line. */
struct jbi_span {
    uint32_t start, end, line, inlined;
    const char *file; /* "" if it is not known. */
};

/* Puts spans that cover the first `size` bytes in `spans`, in order, and returns their number. That
 * is 0 if nothing is known of the source, or there is no memory. */
size_t jbi_code_spans(struct jbi_buffer *spans, struct jbi_description description, uint32_t size);

/* Appends a name as one line of valid UTF-8 that is not empty, with no terminator. */
void jbi_put_clean_name(struct jbi_buffer *buffer, const char *name);
