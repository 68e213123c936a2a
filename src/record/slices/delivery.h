/* Where a slice goes: to a rotated file, or to whoever ordered it. All that is slow in that is
 * done by a worker. */
#pragma once

#include "record/output.h"
#include "record/slices/orders.h"
#include "record/slices/slice.h"
#include "record/slices/worker.h"

#include <sys/stat.h>

/* What all deliveries share. */
struct dispatch {
    struct worker *worker;
    void (*tell)(const char *line);
    _Atomic size_t lost_files;
    _Atomic int last_errno;    /* Of the last file. */
    _Atomic int failure_errno; /* Of the last one that was lost. */
};

struct delivery {
    struct slice *slice; /* NULL once the worker has it. */
    struct late_names late;
    uint64_t due_ns; /* When it is to end. */
    char *path;      /* NULL for an order. */
    struct output output;
    struct stat file;
    struct order order;
};

/* Tells the user when writing begins to fail, and when it works again. */
void dispatch_note_outcome(struct dispatch *dispatch, const char *path, int os_errno);

/* Has the worker finish a slice that has ended; after that, add the names that have come since. */
void delivery_send(struct delivery *delivery, struct dispatch *dispatch);

/* A slice that was never sent must have ended, and is dropped. */
void delivery_free(struct delivery *delivery);
