/* What happened beside the stacks: the JIT's events, collections, and stretches of waiting. */
#pragma once

#include "report/export/tracks.h"

#include <jansson.h>

enum marker_kind { MARKER_LOAD, MARKER_CHANGE, MARKER_ACTIVITY, MARKER_GC, MARKER_WAITING };

struct marker {
    uint64_t start_ns, duration_ns;  /* Since the profile's start. An instant has no duration. */
    const struct activity *activity; /* That tells more; or NULL. */
    const struct steering *change;   /* Of MARKER_CHANGE. */
    enum marker_kind kind;
    uint32_t index; /* Among the profile's codes or GC runs. */
    uint32_t track;
};

typedef VEC(struct marker) marker_list;

/* Those that pass the filters, by track and then by time. Each is on the first track of its thread,
 * or of its process, which is added if there is none. The caller frees the list. */
marker_list markers_of(struct tracks *tracks);

/* Plain ASCII. */
const char *marker_name(const struct marker *marker);

/* An object with those of `marker_fields` that are known. */
json_t *marker_details(const struct tracks *tracks, const struct marker *marker);

struct marker_field {
    const char *key, *label;
    const char *format; /* "string", "integer" or "bytes". */
};

extern const struct marker_field marker_fields[]; /* Ended by one with no key. */
