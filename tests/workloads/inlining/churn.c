#include "mix.h"

#define TIMES_8(code) code code code code code code code code

volatile unsigned long sink;

/* --gc-sections leaves this at address 0, and it is long enough to reach the code that stays. */
void discarded(void)
{
    TIMES_8(TIMES_8(TIMES_8(sink = rotate(sink, 3);)))
}

__attribute__((noinline)) unsigned long churn(unsigned long count)
{
    unsigned long hash = 1;
    for (unsigned long i = 0; i < count; i++)
        hash = mix(hash, i);
    return hash;
}
