/* What the garbage collector did on the threads of a selection. */
#pragma once

#include "report/selection.h"

enum { GC_KIND_COUNT = 4 }; /* Of enum jb_gc_kind, and 0 for a run that did not say. */

struct freed_type {
    uint64_t counts[CALL_AGE_COUNT], count;
    uint32_t type;
};

struct collections {
    struct gc_event kinds[GC_KIND_COUNT]; /* The sums of each kind. They have no thread. */
    VEC(struct gc_run) pauses;            /* The runs that are listed singly, in order of time. */
    VEC(struct freed_type) freed;
};

struct collections collections_of(const struct selection *selection);
void collections_free(struct collections *collections);

const char *gc_kind_name(uint32_t kind);
