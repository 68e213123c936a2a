/* Built twice, with one layout and two names. */
#include "machine.h"

#include <stdlib.h>

void NAME(void (*callback)(void))
{
    callback();
}

__attribute__((constructor)) void in_constructor(void)
{
    if (getenv("CRASH_IN_CONSTRUCTOR"))
        RUN_ILLEGAL_INSTRUCTION();
}
