/* Watches the clock for a second, and prints the percentage of it that went in short gaps. Longer
 * gaps are other programs' turns, and are left out.    usage: stolen STACK_KIB IDLE_THREADS */
#include "program.h"

enum { SHORTEST_GAP_NS = 500, LONGEST_GAP_NS = 400000 };

FRAME void watch_clock(void)
{
    uint64_t kept_ns = 0, stolen_ns = 0;
    for (uint64_t last_ns = clock_ns(CLOCK_MONOTONIC); kept_ns < 1000000000;) {
        uint64_t gap_ns = clock_ns(CLOCK_MONOTONIC) - last_ns;
        last_ns += gap_ns;
        if (gap_ns < SHORTEST_GAP_NS)
            kept_ns += gap_ns;
        else if (gap_ns < LONGEST_GAP_NS)
            stolen_ns += gap_ns;
    }
    printf("%.2f\n", 100.0 * (double)stolen_ns / (double)(kept_ns + stolen_ns));
}

FRAME int deepen(long kib)
{
    volatile char padding[1000] = {0};
    if (kib > 0)
        return deepen(kib - 1) + padding[0];
    watch_clock();
    return 0;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    start_idle_threads(strtol(argv[2], NULL, 10));
    return deepen(strtol(argv[1], NULL, 10));
}
