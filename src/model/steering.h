/* What can be steered in a running process, and requests to do so. */
#pragma once

#include "base/vec.h"
#include "lib/knobs/value.h"

enum change_outcome {
    CHANGE_UNSENT, /* The queue was full. */
    CHANGE_PENDING,
    CHANGE_APPLIED,
    CHANGE_REFUSED,
    CHANGE_LOST, /* The process ended first, or dropped it. */
};

struct change {
    struct jbi_request request;
    enum change_outcome outcome;
    int os_errno;          /* Why it was refused. */
    bool is_from_hook;     /* It was the JIT that refused, not the library. */
    struct jbi_slot *slot; /* While we wait for it. */
    uint64_t ticket;
};

typedef VEC(struct change) change_list;

struct steering_state {
    struct jbi_shown *shown; /* Its counts fit their arrays, and its strings have their ends. */
    change_list pending;     /* Oldest first. */
    /* What the process's $JITBEACON_KNOBS names, and it has not declared. */
    VEC(char *) unknown_names;
};

static inline const struct jbi_shown_knob *steering_knob(const struct steering_state *state,
                                                         const char *name)
{
    for (size_t i = 0; i < state->shown->knob_count; i++)
        if (strcmp(state->shown->knobs[i].name, name) == 0)
            return &state->shown->knobs[i];
    return NULL;
}

/* The last request that waits to set the knob, or NULL. */
static inline const struct change *steering_pending_set(const struct steering_state *state,
                                                        const char *name)
{
    const struct change *last = NULL;
    VEC_FOR (change, state->pending)
        if (change->request.kind == JBI_REQUEST_SET && strcmp(change->request.text, name) == 0)
            last = change;
    return last;
}
