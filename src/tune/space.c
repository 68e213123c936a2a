#include "tune/space.h"

#include "base/text.h"
#include "base/u64map.h"

#include <math.h>
#include <stdio.h>

struct point point_of_bases(const struct knob_space *space)
{
    struct point point = {0};
    for (size_t i = 0; i < space->count; i++)
        point.values[i] = space->knobs[i].base;
    return point;
}

bool points_are_equal(const struct point *a, const struct point *b)
{
    for (size_t i = 0; i < MAX_KNOBS; i++)
        if (a->values[i] != b->values[i])
            return false;
    return true;
}

char *point_text(const struct knob_space *space, const struct point *point)
{
    text_buffer text = {0};
    for (size_t i = 0; i < space->count; i++) {
        const struct knob *knob = &space->knobs[i];
        double value = point->values[i];
        if (value == knob->base)
            continue;
        char number[32];
        snprintf(number, sizeof number, knob->type == JB_KNOB_REAL ? "%.15g" : "%.0f", value);
        AUTO(free)
        char *setting = xformat("%s%s=%s", text.count ? "," : "", knob->name,
                                knob->choices ? knob->choices[(size_t)value] : number);
        text_append(&text, span_of(setting));
    }
    return text_end(&text);
}

/* asinh is a logarithm that passes through zero, in a straight line for about this far. */
static double straight_part(const struct knob *knob)
{
    if (knob->choices)
        return knob->max * 100;
    if (knob->min > 0)
        return knob->min / 100;
    if (knob->type != JB_KNOB_REAL)
        return 1;
    return knob->base != 0 ? fabs(knob->base) / 2 : fmin(1, (knob->max - knob->min) / 10);
}

static double scaled(const struct knob *knob, double value)
{
    return asinh(value / straight_part(knob));
}

double knob_position(const struct knob *knob, double value)
{
    double low = scaled(knob, knob->min), high = scaled(knob, knob->max);
    return fmax(0, fmin(1, (scaled(knob, value) - low) / (high - low)));
}

double knob_value_at(const struct knob *knob, double position)
{
    if (position <= 0 || position >= 1)
        return position <= 0 ? knob->min : knob->max;
    double low = scaled(knob, knob->min), high = scaled(knob, knob->max);
    return knob_fit(knob, sinh(low + position * (high - low)) * straight_part(knob));
}

double knob_fit(const struct knob *knob, double value)
{
    char text[32];
    bool is_narrow = knob->choices || knob->max - knob->min < fabs(value) / 2;
    snprintf(text, sizeof text, "%.*g", is_narrow ? 9 : 2, value);
    value = strtod(text, NULL);
    if (knob->type != JB_KNOB_REAL)
        value = round(value) + 0.0; /* Never -0. */
    return fmax(knob->min, fmin(knob->max, value));
}

double random_fraction(uint64_t *seed)
{
    *seed += 0x9e3779b97f4a7c15;
    return (double)(hash_u64(*seed) >> 11) * 0x1p-53;
}

double knob_random_value(const struct knob *knob, uint64_t *seed)
{
    double fraction = random_fraction(seed);
    return knob->choices ? floor(fraction * (knob->max + 1)) : knob_value_at(knob, fraction);
}
