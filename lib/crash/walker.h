/* Walking the calling thread's stack, and naming its frames. */
#pragma once

#include "lib/crash/sites.h"

#include <jitbeacon/jitbeacon.h>

/* A machine frame, as much of it as naming needs. */
struct jbi_stop {
    uint64_t address;
    uint32_t flags; /* Those JB_FRAME_ bits that the walk decides. */
    bool is_at_return;
};

struct jbi_walker {
    struct jbi_sites *sites;
    struct jbi_origin at;
    uint32_t steps, signal_frames, scans;
    bool is_inferred, has_ended, is_scan_proven;
    bool is_after_gap, has_gap;
};

struct jbi_walker jbi_walker_start(struct jbi_sites *sites, const struct jbi_origin *origin);

/* Gives each frame in turn, innermost first. */
bool jbi_walker_next(struct jbi_walker *walker, struct jbi_stop *stop);

/* What is left of a caller's buffer for strings. */
struct jbi_text {
    char *next;
    size_t left;
    uint64_t last_module; /* Frames mostly share a few paths. */
    const char *last_path;
};

/* Fills at least one of `frames`, and more for inlined calls. Returns how many. */
size_t jbi_name_stop(struct jbi_sites *sites, struct jbi_stop stop, struct jb_frame *frames,
                     size_t capacity, struct jbi_text *text);
