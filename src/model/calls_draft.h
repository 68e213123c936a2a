/* Fills a profile's `calls`. Figures go there as they come (calls_draft.c). Paths become stacks
 * only at the end (calls_finish.c), when it is known whose functions they name. */
#pragma once

#include "model/numbering.h"

/* From a source's numbers to places in a table. Until one is missing, no map is needed. */
struct id_places {
    uint32_t in_order_count;
    struct u64map others; /* Places plus 1. */
};

struct draft_name {
    struct call_name_event facts; /* With the profile's own strings and process. */
    uint32_t index;               /* Of its type, or else of its frame. NO_ID until it is used. */
};

/* What a struct traced_path does not keep. Until the end, that has its root for a stack. */
struct draft_path {
    uint64_t overhead_ns;
    uint32_t parent, name; /* Either is NO_ID if it was lost; both are in a thread's root. */
};

/* Zeroed but for `numbering`, it is ready. */
struct calls_draft {
    struct numbering *numbering;
    VEC(struct draft_name) names;
    VEC(struct draft_path) paths;
    VEC(struct folded_total_event) folded_totals;
    struct id_places name_places, path_places;
    /* To places plus 1. */
    struct u64map thread_places, type_places, allocation_places, deallocation_places, folded_places;
    uint64_t skipped_calls; /* Their path was lost. */
};

/* Ignores the events that are not in call_event.h. */
void calls_draft_add(struct calls_draft *draft, const struct event *event);

/* The place of a source's path in both tables of paths, or NO_ID. */
uint32_t calls_draft_path(const struct calls_draft *draft, uint32_t id);

/* Call it after the samples are named. It leaves the draft to be freed. */
void calls_draft_finish(struct calls_draft *draft);
void calls_draft_free(struct calls_draft *draft);
