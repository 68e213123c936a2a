/* Stands in for VTune's collector, and prints what it is told. Fields are read at the offsets that
 * jitprofiling.h gives them, so that a wrong struct in the library shows. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FIELD(type, offset) (*(type const *)((const char *)data + (offset)))

enum { INLINE_LOAD = 16 };

unsigned Initialize(void)
{
    dprintf(1, "[\"initialize\"]\n");
    return !getenv("NOTHING_RUNNING");
}

int NotifyEvent(unsigned event, void *data)
{
    const char *file = FIELD(char *, event == INLINE_LOAD ? 48 : 56);
    const uint8_t *code = FIELD(uint8_t *, 16);
    unsigned size = FIELD(unsigned, 24);
    (void)*(const volatile uint8_t *)(code + size - 1); /* The real one copies the code. */
    dprintf(1, "[%u, %u, %u, \"%s\", %zu, %u, \"%s\", [", event, FIELD(unsigned, 0),
            event == INLINE_LOAD ? FIELD(unsigned, 4) : 0, FIELD(char *, 8), (uintptr_t)code, size,
            file ? file : "");
    const unsigned *lines = FIELD(unsigned *, 32);
    for (size_t i = 0; i < FIELD(unsigned, 28); i++)
        dprintf(1, "%s[%u, %u]", i ? ", " : "", lines[2 * i], lines[2 * i + 1]);
    dprintf(1, "]]\n");
    return 1;
}
