/* usage: instrumented_time CALLS. Prints the processor time of one call, in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile int sink;

static __attribute__((noinline)) void leaf(void)
{
    sink = 1;
}

static __attribute__((noinline)) void branch(void)
{
    leaf();
    leaf();
    leaf();
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    branch();
    clock_t start = clock();
    for (long i = 0; i < calls; i += 4)
        branch();
    printf("%f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)calls);
    return 0;
}
