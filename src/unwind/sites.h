/* The rule cache: what is known of each address that has been in a stack. It is the target that the
 * unwinder's core walks. */
#pragma once

#include "lib/unwind/walk.h"
#include "unwind/code_cache.h"
#include "unwind/exits.h"

/* Zeroed, and then given to sites_init. */
struct sites {
    struct jbi_target target;
    struct code_cache code; /* Its time is that of the sample. */
    VEC(struct site) all;
    struct u64map index;
    struct u64map traces; /* By entry and goal: what code_read_from_entry said. */
    uint64_t traces_version;
    struct exits exits;
    uint64_t replaced_count; /* How often an address has come to mean other code. */
    /* Set when a frame's code has changed since the sample, so that it cannot be unwound. */
    bool met_changed_code;
    bool saw_unannounced_code; /* In this walk. */
    bool saw_frames_change;    /* In this walk: code was overwritten before we had read it.
                                */
};

void sites_init(struct sites *sites, const struct address_space *space,
                struct target_memory *memory);
void sites_clear(struct sites *sites);

/* Call it before each walk. */
void sites_begin(struct sites *sites, uint64_t time_ns);

/* True once for each address, and again when other code has come there. */
bool sites_take_news(struct sites *sites, uint64_t address);
void sites_forget_news(struct sites *sites);

/* Clears them if they take much memory. */
void sites_shed(struct sites *sites);

/* Whether an outermost frame is where a thread starts, and not some stack that it made. */
bool sites_is_thread_entry(struct sites *sites, const struct jbi_frame *frame);
