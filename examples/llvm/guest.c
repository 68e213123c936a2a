/* A program for the three examples to compile and run:
 *     clang -O2 -g -emit-llvm -c guest.c
 *     llvm-jitlink-19 guest.bc [SECONDS | crash]
 * hot_a does three times the work of hot_b, and both are inlined into an internal function. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define INLINE static inline __attribute__((always_inline))
#define INTERNAL static __attribute__((noinline))

INLINE unsigned hot_a(unsigned x, unsigned n)
{
    for (unsigned i = 0; i < n; i++)
        x = (x * x) ^ (x >> 3) ^ i;
    return x;
}

INLINE unsigned hot_b(unsigned x, unsigned n)
{
    for (unsigned i = 0; i < n; i++)
        x = (x * x) ^ (x >> 5) ^ i;
    return x;
}

INTERNAL unsigned middle(unsigned x, unsigned n)
{
    return hot_b(hot_a(x, 3 * n), n);
}

INTERNAL unsigned outer(unsigned x, unsigned n)
{
    return middle(x, n) + 1;
}

INTERNAL int give_up(const char *why)
{
    puts(why);
    __builtin_trap();
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "crash"))
        return give_up(argv[1]);
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
    unsigned x = 1;
    do
        x = outer(x, 50000 + (x & 1023));
    while (clock() < end);
    printf("x=%u\n", x);
    return 0;
}
