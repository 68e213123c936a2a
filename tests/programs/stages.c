/* A fixed amount of work in four stages that take turns. usage: stages PARSE CHECK LAYOUT EMIT
 * Each argument is that stage's amount; 100 in all take about a second. */
#include <stdlib.h>

enum { ROUNDS = 100, STEPS_FOR_ONE = 100000 };

#define STAGE(name, factor)                                                                        \
    __attribute__((noinline)) static unsigned name(unsigned x, const char *amount)                 \
    {                                                                                              \
        for (unsigned long i = strtoul(amount, NULL, 10) * STEPS_FOR_ONE; i; i--)                  \
            x = (x * (factor)) ^ (x >> 3) ^ (unsigned)i;                                           \
        return x;                                                                                  \
    }

STAGE(parse, 0x9e3779b1U)
STAGE(check, 0x85ebca6bU)
STAGE(layout, 0xc2b2ae35U)
STAGE(emit, 0x27d4eb2fU)

int main(int argc, char **argv)
{
    volatile unsigned x = 1;
    for (int round = 0; argc == 5 && round < ROUNDS; round++)
        x = emit(layout(check(parse(x, argv[1]), argv[2]), argv[3]), argv[4]);
    return argc == 5 ? 0 : 2;
}
