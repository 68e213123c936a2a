/* Built twice, with one layout and two names. */
#include <stdlib.h>

void NAME(void (*callback)(void))
{
    callback();
}

__attribute__((constructor)) void in_constructor(void)
{
    if (getenv("CRASH_IN_CONSTRUCTOR"))
        __asm__ volatile("ud2");
}
