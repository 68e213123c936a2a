/* Code that is inlined from a header, two levels deep. */
#pragma once

#define INLINED static inline __attribute__((always_inline))

INLINED unsigned long rotate(unsigned long value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

INLINED unsigned long mix(unsigned long hash, unsigned long value)
{
    if (__builtin_expect(value == 1UL << 50, 0))
        __builtin_trap();
    return rotate(hash * 31 + value, 7) ^ rotate(hash, value % 13 + 1);
}

unsigned long churn(unsigned long count);
