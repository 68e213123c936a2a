/* usage: library_growth N
 * Makes each of the library's calls N times, among N of whatever it keeps, and prints a line for
 * each: the nanoseconds of processor time for one call, and its name. */
#include "check.h"

#include <fcntl.h>
#include <jitbeacon/jitbeacon.h>
#include <string.h>
#include <sys/mman.h>

enum { CODE_BYTES = 48, FUNCTIONS_PER_RULE = 1000 };

static long count;
static uint8_t *heap;
static struct item {
    int64_t id;
    char name[24];
} * items;

/* Visits every index once, in no order that a cache or a tree would like. */
static long scattered(long i)
{
    return i * 2654435761 % count;
}

static uint8_t *code_of(long i)
{
    return heap + scattered(i) * CODE_BYTES;
}

#define TIME(title, times, is_right)                                                               \
    do {                                                                                           \
        double started = processor_ns();                                                           \
        for (long i = 0; i < (times); i++)                                                         \
            check(is_right, title);                                                                \
        printf("%.1f %s\n", (processor_ns() - started) / (double)(times), title);                  \
    } while (0)

static bool load(long i)
{
    static const struct jb_inline inlines[] = {{"callee", .line = 2, .call_line = 8}};
    static const struct jb_line lines[] = {{0, 6}, {7, 3, .inlined = 1}, {11, 8}};
    static const struct jb_unwind_step steps[] = {{1, JB_UNWIND_PUSH, JB_RBP},
                                                  {47, JB_UNWIND_POP, JB_RBP}};
    static const struct jb_code_opts opts = {
        sizeof opts,       "optimized",           "app.lang",
        .lines = lines,    .line_count = 3,       .inlines = inlines,
        .inline_count = 1, .unwind_steps = steps, .unwind_step_count = 2};
    return (items[i].id = jb_code_load(items[i].name, code_of(i), CODE_BYTES, &opts)) > 0;
}

static void time_replay(const char *sink)
{
    double started = processor_ns();
    check(jb_enable(sink) == 0 && jb_disable(sink) == 0, sink);
    printf("%.1f jb_enable(\"%s\"), a function\n", (processor_ns() - started) / (double)count,
           sink);
}

static void time_code(void)
{
    struct jb_frame frames[16];
    char text[1024];
    struct jb_jit_event abort = {sizeof abort, JB_JIT_ABORTED, .reason = "too long"};
    TIME("jb_code_load with details", count, load(i));
    TIME("jb_code_load over old code", count, load(i));
    TIME("jb_lookup", count, jb_lookup(code_of(i) + 8, frames, 16, text, sizeof text) == 2);
    TIME("jb_code_patch", count, jb_code_patch(items[i].id, 8, "\x90", 1) == 0);
    TIME("jb_code_move", count, jb_code_move(items[i].id, code_of(i) + count * CODE_BYTES) == 0);
    TIME("jb_backtrace", 1000, jb_backtrace(NULL, frames, 16, text, sizeof text) > 0);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    TIME("jb_backtrace_print", 1000, jb_backtrace_print(nowhere, frames, 2) == 0);
    static const char *const sinks[] = {"journal", "jitdump", "gdb", "unwind", "stats"};
    for (size_t i = 0; i < sizeof sinks / sizeof *sinks; i++)
        time_replay(sinks[i]);
    check(jb_enable("stats") == 0, "switching the statistics on");
    TIME("jb_jit_report", count, (abort.name = items[i].name) && jb_jit_report(&abort) == 0);
    TIME("jb_code_unload", count, jb_code_unload(items[i].id) == 0);
}

static bool call(int64_t function, int64_t type)
{
    jb_token token = jb_enter(function);
    if (type)
        jb_count_allocation(type, 16);
    jb_leave(token);
    return token;
}

static bool run_coroutine(void)
{
    struct jb_coroutine *coroutine = jb_coroutine_new();
    bool is_right = jb_coroutine_switch(coroutine, 0) == 0 && call(items[0].id, 0) &&
                    jb_coroutine_switch(NULL, 0) == 0;
    jb_coroutine_free(coroutine);
    return is_right;
}

static void time_calls(void)
{
    check(jb_enable("calls") == 0, "switching tracing on");
    int64_t type = jb_type("Pair");
    struct jb_gc_run run = {sizeof run, JB_GC_MINOR};
    TIME("jb_function", count, (items[i].id = jb_function(items[i].name, "app.lang", 1)) > 0);
    TIME("jb_enter on a new path", count, call(items[i].id, 0));
    TIME("jb_enter on a known path", count, call(items[scattered(i)].id, 0));
    TIME("jb_count_allocation", count, call(items[i].id, type));
    TIME("jb_gc_begin and jb_gc_end", count, jb_gc_end(jb_gc_begin(), &run) == 0);
    TIME("a coroutine's life", count, run_coroutine());
}

static void time_steering(void)
{
    int64_t knob = jb_knob_declare(&(struct jb_knob){sizeof(struct jb_knob), "level", .max = 9});
    TIME("jb_knob_set", count, jb_knob_set(knob, (double)(i % 10)) == 0);
    TIME("jb_knob_get", count, jb_knob_get(knob) <= 9);
    TIME("jb_poll", count, jb_poll() == 0);
    long rules = count / FUNCTIONS_PER_RULE;
    TIME("jb_bar", rules, jb_bar(items[i].name) == 0);
    TIME("jb_may_compile", count, jb_may_compile(items[i].name, "app.lang", 1) == (i >= rules));
}

int main(int argc, char **argv)
{
    count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    check(count >= FUNCTIONS_PER_RULE, "reading N");
    items = calloc((size_t)count, sizeof *items);
    heap =
        mmap(NULL, 2 * (size_t)count * CODE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(items && heap != MAP_FAILED, "an allocation");
    for (long i = 0; i < count; i++)
        snprintf(items[i].name, sizeof items[i].name, "function_%d", (int)i);
    time_code();
    time_calls();
    time_steering();
    return 0;
}
