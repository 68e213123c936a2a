/* A program that can be timed with given settings: a real one, or a test's model of one. */
#pragma once

#include "tune/space.h"

enum phase { PHASE_BASELINE, PHASE_SEARCH, PHASE_REPEAT, PHASE_PRUNE, PHASE_CONFIRM };

enum run_status {
    RUN_OK,
    RUN_STOPPED, /* It was too slow, or hung. */
    RUN_CRASHED,
    RUN_FAILED,
    RUN_DIFFERED,  /* In what it printed. */
    RUN_ABANDONED, /* Tuning cannot go on. */
};

struct run_result {
    enum run_status status;
    double seconds;
    struct statistics statistics;
};

struct subject {
    const struct knob_space *space;
    /* Stops the run after `limit` seconds, or when the budget is spent. */
    struct run_result (*run)(struct subject *subject, enum phase phase, const struct point *point,
                             double limit);
    void (*on_better)(struct subject *subject, const struct point *point, double speedup);
    double budget; /* In seconds. May be infinite. */
    /* Each run brings these up to date. `stretch` is the budget that a measured second takes. */
    double spent, stretch;
};
