/* usage: large_profile SAMPLES FUNCTIONS OUT.jbp
 * Writes a made-up profile of a large JIT program on eight threads. It has three call paths for
 * each function, about 25 frames deep, and two sampled addresses in each. Samples favour some of
 * those, but come in no order, which is harder on a cache than a real program is. */
#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"
#include "formats/jbp.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 8, PATHS_PER_FUNCTION = 3, LEAVES_PER_PATH = 2, CODE_BYTES = 256 };
enum { SAMPLES_PER_FLUSH = 500 * THREADS };

#define FIRST_ADDRESS UINT64_C(0x7f0000000000)

static double random_fraction(void)
{
    static unsigned short state[3] = {1, 2, 3};
    return erand48(state);
}

static void announce_functions(struct event_sink *sink, uint32_t count)
{
    static const char *const tiers[] = {"optimized", "optimized", "baseline", "interpreted"};
    for (uint32_t i = 0; i < count; i++) {
        char name[64], file[64];
        snprintf(name, sizeof name, "Module%u.function%u", i / 40, i);
        snprintf(file, sizeof file, "/srv/app/src/module%u.js", i / 40);
        struct code_details details = {tiers[i % COUNT_OF(tiers)], file, .line = 1 + i % 40 * 20};
        EMIT(sink, EVENT_CODE_LOAD, NS_PER_S,
             .load = {0, FIRST_ADDRESS + (uint64_t)i * CODE_BYTES, CODE_BYTES, name,
                      .details = &details});
    }
}

struct node {
    uint64_t address;
    uint32_t parent, stack; /* Its stack is 0 until it is sampled. */
};

/* Node 0 is the root, the paths follow, and the leaves come last. */
static struct node *make_nodes(uint32_t function_count)
{
    uint32_t path_count = PATHS_PER_FUNCTION * function_count;
    struct node *nodes = xcalloc(1 + (size_t)path_count * (1 + LEAVES_PER_PATH), sizeof *nodes);
    nodes[0].stack = 1;
    for (uint32_t i = 0; i < path_count; i++)
        nodes[1 + i] = (struct node){FIRST_ADDRESS + (uint64_t)(i % function_count) * CODE_BYTES,
                                     .parent = (uint32_t)(i * (0.3 + 0.7 * random_fraction()))};
    for (uint32_t i = 0; i < LEAVES_PER_PATH * path_count; i++) {
        struct node *leaf = &nodes[1 + path_count + i];
        *leaf = nodes[1 + i / LEAVES_PER_PATH];
        leaf->address += 1 + i % LEAVES_PER_PATH * 16;
    }
    return nodes;
}

/* As in a recording, a stack is defined just before its first sample. */
static uint32_t stack_of(struct event_sink *sink, struct node *nodes, uint32_t leaf)
{
    static uint32_t stack_count = 1;
    while (!nodes[leaf].stack) {
        struct node *node = &nodes[leaf];
        while (!nodes[node->parent].stack)
            node = &nodes[node->parent];
        EMIT(sink, EVENT_STACK, 0, .stack = {nodes[node->parent].stack, .address = node->address});
        node->stack = ++stack_count;
    }
    return nodes[leaf].stack;
}

int main(int argc, char **argv)
{
    long sample_count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    uint32_t function_count = argc == 4 ? (uint32_t)strtol(argv[2], NULL, 10) : 0;
    int fd = function_count ? open(argv[3], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644) : -1;
    if (fd < 0)
        return 2;
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct event_sink *sink = jbp_writer_sink(writer);
    EMIT(sink, EVENT_RECORDING, NS_PER_S, .recording = {"app", "perf", NS_PER_MS});
    EMIT(sink, EVENT_PROCESS, NS_PER_S, .process = {0, 100, NO_ID, EM_X86_64, "app"});
    for (uint32_t i = 0; i < THREADS; i++)
        EMIT(sink, EVENT_THREAD, NS_PER_S, .thread = {i, 0, 100 + i, i ? "worker" : "main"});
    announce_functions(sink, function_count);
    AUTO(free) struct node *nodes = make_nodes(function_count);
    EMIT(sink, EVENT_STACK, 0, .stack = {0, ROOT_THREAD, 0});
    uint32_t first_leaf = 1 + PATHS_PER_FUNCTION * function_count;
    double leaf_count = (double)LEAVES_PER_PATH * PATHS_PER_FUNCTION * function_count;
    uint64_t time_ns = NS_PER_S;
    for (long i = 0; i < sample_count; i++) {
        double rank = random_fraction();
        uint32_t stack =
            stack_of(sink, nodes, first_leaf + (uint32_t)(rank * rank * rank * leaf_count));
        time_ns += NS_PER_MS / THREADS;
        EMIT(sink, EVENT_SAMPLE, time_ns + (uint64_t)(20 * NS_PER_US * random_fraction()),
             .sample = {i % THREADS, stack});
        if (i % SAMPLES_PER_FLUSH == 0)
            jbp_writer_flush(writer);
    }
    EMIT(sink, EVENT_END, time_ns + NS_PER_MS, );
    return jbp_writer_finish(writer) != 0 || close(fd) != 0;
}
