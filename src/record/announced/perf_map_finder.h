/* Finds a process's perf map in the shared temporary folder, where the name is anyone's guess and
 * process ids repeat: the file may be stale, a link, a pipe or someone else's. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "record/proc.h"

#include <sys/stat.h>

/* The maps that are known to be left from earlier processes. A zeroed one knows of none. */
struct stale_maps {
    VEC(struct stale_map) maps;
    struct u64map by_file;
};

/* Notes each map that exists now, so that a process which appends to one starts afresh. */
void stale_maps_survey(struct stale_maps *stale);
void stale_maps_free(struct stale_maps *stale);

struct found_map {
    int fd;              /* -1 if there is no map to trust yet. */
    uint64_t offset;     /* Where the process's own lines start. */
    const char *refusal; /* Why a file of that name is not to be trusted, or NULL. */
};

/* `location` is the map's path as we reach it. */
struct found_map perf_map_find(struct stale_maps *stale, const char *location, uid_t writer,
                               uint64_t start_realtime_ns);
