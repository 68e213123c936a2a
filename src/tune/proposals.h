/* Which settings to try next, learnt from how the earlier ones did. */
#pragma once

#include "base/vec.h"
#include "tune/subject.h"

enum { MAX_SUGGESTIONS = 32 };

enum effect { EFFECT_NONE, EFFECT_BETTER, EFFECT_WORSE };

struct measured {
    struct point point;
    struct run_result run;
};

/* One knob, in one direction. */
struct step {
    double promise, length;
    bool is_tried;
};

struct proposals {
    const struct knob_space *space;
    const struct suggestion *suggestions; /* May be NULL. */
    bool is_random;
    uint64_t seed;
    VEC(struct point) tried;
    struct step steps[2 * MAX_KNOBS];
    uint8_t failures[MAX_SUGGESTIONS];
    unsigned turn;
    /* Of the latest proposal; -1 if it came from elsewhere. */
    int suggestion, step;
    /* A suggested trial that did not win, but whose statistics suggest something new. */
    struct measured lead;
    bool has_lead;
};

/* The first four members are the caller's to set. */
void proposals_start(struct proposals *proposals);
void proposals_free(struct proposals *proposals);

/* False if there is nothing left to try. */
bool proposals_next(struct proposals *proposals, const struct measured *best, struct point *point);

/* Tells how the latest did against `best`, the one that it was derived from. */
void proposals_learn(struct proposals *proposals, const struct measured *best,
                     const struct measured *trial, enum effect effect);
