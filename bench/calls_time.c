/* usage: calls_time flat|wide|recursive THREADS ROUNDS
 * Makes rounds of a million calls on each thread. Prints the nanoseconds of processor time for each
 * call in the best round of the slowest thread, and the KiB by which resident memory grew.
 *
 * A macro says what is put around each call: WITH_JITBEACON, WITH_TRACY, WITH_CLOCK, or nothing. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CALLS = 1000000, WIDTH = 1000, DEPTH = 20, MAX_THREADS = 8 };

#if defined(WITH_JITBEACON)
#include <jitbeacon/jitbeacon.h>
static int64_t functions[WIDTH];
#define DECLARE(index, name) (functions[index] = jb_function(name, __FILE__, 1))
#define ENTER(index) jb_token token = jb_enter(functions[index])
#define LEAVE() jb_leave(token)
#elif defined(WITH_TRACY)
/* Compiled as C++: Tracy's C functions cost twice what its ZoneScoped does. */
#include <tracy/Tracy.hpp>
static tracy::SourceLocationData functions[WIDTH];
#define DECLARE(index, name) (functions[index] = {name, name, __FILE__, 1, 0})
#define ENTER(index) tracy::ScopedZone zone(&functions[index])
#define LEAVE()
#elif defined(WITH_CLOCK)
#define DECLARE(index, name)
#define ENTER(index) uint64_t start = __builtin_ia32_rdtsc()
#define LEAVE() __asm__ volatile("" : : "r"(__builtin_ia32_rdtsc() - start))
#else
#define DECLARE(index, name)
#define ENTER(index)
#define LEAVE()
#endif

/* The compiler has to make each call, and can keep nothing in memory across its body. */
#define TRACED __attribute__((noinline))
#define WORK(value) __asm__ volatile("" : "+r"(value) : : "memory")

static TRACED long traced_leaf(size_t index, long count)
{
    ENTER(index);
    count++;
    WORK(count);
    LEAVE();
    (void)index;
    return count;
}

static TRACED long traced_recursion(int depth, long count)
{
    ENTER(0);
    count = depth > 1 ? traced_recursion(depth - 1, count + 1) : count + 1;
    WORK(count);
    LEAVE();
    return count;
}

static long flat(void)
{
    long count = 0;
    for (int i = 0; i < CALLS; i++)
        count = traced_leaf(0, count);
    return count;
}

static long wide(void)
{
    long count = 0;
    for (int i = 0; i < CALLS / WIDTH; i++)
        for (size_t index = 0; index < WIDTH; index++)
            count = traced_leaf(index, count);
    return count;
}

static long recursive(void)
{
    long count = 0;
    for (int i = 0; i < CALLS / DEPTH; i++)
        count = traced_recursion(DEPTH, count);
    return count;
}

static long (*pattern)(void);
static long round_count;
static pthread_barrier_t start_line;

static double thread_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *run_rounds(void *result)
{
    double *best_ns = (double *)result;
    for (long round = 0; round < round_count; round++) {
        pthread_barrier_wait(&start_line);
        double start_ns = thread_ns();
        if (pattern() != CALLS)
            abort();
        double ns = (thread_ns() - start_ns) / CALLS;
        *best_ns = round == 0 || ns < *best_ns ? ns : *best_ns;
    }
    return NULL;
}

static long resident_kib(void)
{
    char line[256];
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * (getpagesize() / 1024);
}

int main(int argc, char **argv)
{
    static char names[WIDTH][16];
    pthread_t threads[MAX_THREADS];
    double best_ns[MAX_THREADS] = {0}, worst_ns = 0;
    long thread_count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    pattern = !strcmp(argv[1], "flat") ? flat : !strcmp(argv[1], "wide") ? wide : recursive;
    round_count = strtol(argv[3], NULL, 10);

    long start_kib = resident_kib();
    for (int i = 0; i < (pattern == wide ? WIDTH : 1); i++) {
        snprintf(names[i], sizeof *names, "f%d", i);
        DECLARE(i, names[i]);
    }
    pthread_barrier_init(&start_line, NULL, thread_count);
    for (long i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, run_rounds, &best_ns[i]))
            return 1;
    for (long i = 0; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        worst_ns = best_ns[i] > worst_ns ? best_ns[i] : worst_ns;
    }
    printf("%f %ld\n", worst_ns, resident_kib() - start_kib);
    return 0;
}
