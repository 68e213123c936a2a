/* Settings as points, with each knob on a scale from 0 to 1 that is logarithmic where it can be. */
#pragma once

#include "runtimes/knobs/tunable.h"

struct point {
    double values[MAX_KNOBS];
};

struct point point_of_bases(const struct knob_space *space);
bool points_are_equal(const struct point *a, const struct point *b);

/* "name=value,..." for the knobs that are not at their base. The caller frees it. */
char *point_text(const struct knob_space *space, const struct point *point);

double knob_position(const struct knob *knob, double value);

/* The value at a position, fitted. */
double knob_value_at(const struct knob *knob, double position);

/* A value in range that is easy to read: two digits, unless the range is too narrow for that. */
double knob_fit(const struct knob *knob, double value);

/* From 0 up to 1, from a seeded sequence. */
double random_fraction(uint64_t *seed);

double knob_random_value(const struct knob *knob, uint64_t *seed);
