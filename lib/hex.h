#pragma once

#include <stdint.h>

/* -1 if it is no hex digit. A table, because digits and letters alternate unpredictably. */
static inline int jbi_hex_value(char digit)
{
    static const uint8_t values_plus_1[256] = {
        ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,
        ['6'] = 7,  ['7'] = 8,  ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
        ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16, ['A'] = 11, ['B'] = 12,
        ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
    };
    return values_plus_1[(uint8_t)digit] - 1;
}
