/* usage: shapes SHAPE N [wait]
 * A JIT that is large in one way only, by N. Its run time grows with N too. With "wait" it then
 * prints a line and stays, for the commands that take a process. */
#include "check.h"

#include <jitbeacon/jitbeacon.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOT_BYTES = 32, SHORT_SPIN = 50000, LONG_SPIN = 3000000, RING = 7 };

typedef void generated(long argument, const void *callee);

static uint8_t *heap;
static bool waits;

static void *slot(long index)
{
    return heap + index * SLOT_BYTES;
}

static int64_t compile(void *start, const char *code, size_t size, const char *prefix, long number)
{
    char name[48], file[48];
    snprintf(name, sizeof name, "%s%.0ld", prefix, number);
    snprintf(file, sizeof file, "/srv/app/module%ld.lang", number / 30);
    memcpy(start, code, size);
    struct jb_line lines[] = {{0, 1 + number % 30 * 9}, {3, 2 + number % 30 * 9}};
    struct jb_code_opts opts = {sizeof opts,    number % 3 ? "baseline" : "optimized",
                                file,           .line = lines[0].line,
                                .bytes = code,  .lines = lines,
                                .line_count = 2};
    int64_t id = jb_code_load(name, start, size, &opts);
    check(id > 0, "a load");
    return id;
}

#define SPIN "\x48\xff\xcf\x75\xfb\xc3"                     /* dec rdi; jnz; ret */
#define CALL "\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3" /* call rsi */
#define COMPILE(start, code, ...) compile(start, code, sizeof(code) - 1, __VA_ARGS__)

static void run(void *start, long argument, const void *callee)
{
    ((generated *)start)(argument, callee);
}

static void spin(long count)
{
    run(slot(0), count, NULL);
}

static void stay(void)
{
    if (waits && puts("ready") >= 0 && fflush(stdout) == 0)
        for (;;)
            if (jb_poll_wait(1000000000))
                jb_poll();
}

static void functions(long count)
{
    for (long i = 1; i <= count; i++) {
        COMPILE(slot(i), CALL, "caller", i);
        run(slot(i), SHORT_SPIN, slot(0));
    }
}

static void recompiles(long count)
{
    for (long i = 0; i < count; i++) {
        void *start = slot(1 + i % RING);
        struct jb_jit_event event = {sizeof event, JB_JIT_COMPILED, .number = (uint64_t)i};
        event.code = COMPILE(start, SPIN, "hot", 0);
        jb_jit_report(&event);
        run(start, SHORT_SPIN, NULL);
        event.kind = JB_JIT_DEOPTIMIZED;
        event.reason = "wrong type";
        jb_jit_report(&event);
    }
}

/* Each block is a small loop on a line of its own, and every tenth is then patched. */
static void body(long count)
{
    static const uint8_t block[] = {0x48, 0x89, 0xf9, 0x48, 0xff, 0xc9, 0x75, 0xfb, 0xb0, 0};
    struct jb_line *lines = calloc((size_t)count, sizeof *lines);
    check(lines, "an allocation");
    uint8_t *start = slot(1), *end = start;
    for (long i = 0; i < count; i++) {
        lines[i] = (struct jb_line){(uint32_t)(end - start), (uint32_t)i + 1};
        end = mempcpy(end, block, sizeof block);
    }
    *end++ = 0xc3;
    struct jb_code_opts opts = {sizeof opts,    .file = "/srv/app/module0.lang",
                                .line = 1,      .bytes = start,
                                .lines = lines, .line_count = (size_t)count};
    int64_t id = jb_code_load("hot", start, (size_t)(end - start), &opts);
    free(lines);
    run(start, SHORT_SPIN, NULL);
    for (size_t at = sizeof block - 1; start + at < end; at += 10 * sizeof block) {
        start[at] = 1;
        check(jb_code_patch(id, at, start + at, 1) == 0, "a patch");
    }
}

static void descend(long depth, const void *callee)
{
    (void)callee;
    spin(SHORT_SPIN * 10);
    if (depth)
        run(slot(1 + depth % RING), depth - 1, (const void *)descend);
    else
        stay();
    spin(1);
}

static void depth(long count)
{
    for (long i = 1; i <= RING; i++)
        COMPILE(slot(i), CALL, "ring", i);
    descend(count, NULL);
}

static pthread_barrier_t all_spun;

static void *work(void *unused)
{
    spin(LONG_SPIN);
    pthread_barrier_wait(&all_spun);
    pause();
    return unused;
}

static void threads(long count)
{
    pthread_barrier_init(&all_spun, NULL, (unsigned)count + 1);
    for (pthread_t thread; count--;)
        check(pthread_create(&thread, NULL, work, NULL) == 0, "starting a thread");
    pthread_barrier_wait(&all_spun);
}

static void processes(long count)
{
    for (long i = 1; i <= count; i++) {
        COMPILE(slot(i), CALL, "caller", i);
        if (fork() == 0) {
            run(slot(i), LONG_SPIN, slot(0));
            _exit(0);
        }
        check(wait(NULL) > 0, "a fork");
    }
}

/* Each traced path is the digits of a number, and ends in one function. */
static void paths(long count)
{
    int64_t digits[10], hot = jb_function("hot", "app.lang", 1), type = jb_type("Pair");
    for (int i = 0; i < 10; i++)
        digits[i] = jb_function((char[]){'f', (char)('0' + i), 0}, "app.lang", 2 + i);
    for (long i = 0; i < count; i++) {
        jb_token root = jb_enter(digits[0]);
        for (long rest = i; rest; rest /= 10)
            jb_enter(digits[rest % 10]);
        jb_enter(hot);
        jb_count_allocation(type, 16);
        spin(SHORT_SPIN);
        jb_leave(root);
    }
}

static const struct {
    const char *name;
    void (*make)(long count);
} shapes[] = {
    {"functions", functions}, {"recompiles", recompiles}, {"body", body},   {"depth", depth},
    {"threads", threads},     {"processes", processes},   {"paths", paths},
};

int main(int argc, char **argv)
{
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    waits = argc > 3;
    heap = mmap(NULL, (size_t)(count + RING + 1) * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(heap != MAP_FAILED, "mapping code");
    if (waits)
        jb_knob_declare(&(struct jb_knob){sizeof(struct jb_knob), "level", .max = 9});
    COMPILE(slot(0), SPIN, "hot", 0);
    for (size_t i = 0; count > 0 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].make(count);
            stay();
            return 0;
        }
    }
    fputs("usage: shapes functions|recompiles|body|depth|threads|processes|paths N [wait]\n",
          stderr);
    return 2;
}
