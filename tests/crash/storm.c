/* Takes traces from a 1 kHz signal while threads throw, open libraries, allocate and announce code.
 * usage: crash_storm SECONDS PLUGIN_ONE PLUGIN_TWO      (seconds of processor time) */
#include "shapes.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { MAX_FRAMES = 128 };

void throw_and_catch(void);

static char **plugins;
static atomic_bool is_over;
static atomic_ulong traces, whole, in_vdso, in_generated, misnamed, total_ns;

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct jb_frame frames[MAX_FRAMES];
    char text[4096];
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int count = jb_backtrace(traces % 2 ? context : NULL, frames, MAX_FRAMES, text, sizeof text);
    total_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    traces++;
    if (count > 0 && frames[count - 1].flags & JB_FRAME_OUTERMOST)
        whole++;
    else
        jb_backtrace_print(STDERR_FILENO, frames, count);
    for (int i = 0; i < count; i++) {
        in_vdso += !strcmp(frames[i].file, "linux-vdso.so.1");
        in_generated += !strcmp(frames[i].name, "churned");
    }
}

static void check_plugins_name(void)
{
    struct jb_frame frames[2];
    char text[1024];
    REQUIRE(jb_backtrace(NULL, frames, 2, text, sizeof text) == 2);
    Dl_info truth;
    REQUIRE(dladdr(frames[1].address, &truth));
    misnamed += strcmp(frames[1].name, truth.dli_sname) || strcmp(frames[1].file, truth.dli_fname);
}

static void open_plugins(void)
{
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(plugins[i], RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)(void (*)(void)))dlsym(plugin, i ? "in_plugin_two" : "in_plugin_one"))(
            check_plugins_name);
        dlclose(plugin);
    }
}

static void allocate(void *const *rest)
{
    for (int i = 0; i < 50; i++) {
        void *volatile block = malloc(clock_ns(CLOCK_MONOTONIC) % 5000);
        free(block);
    }
    (void)rest;
}

static void announce(void)
{
    static _Thread_local const struct shape *shape = shapes;
    void *code = copy_shape(shape->name);
    int64_t id = jb_code_load("churned", code, shape->end - shape->start, NULL);
    with_frame_pointer((void *[]){code, allocate});
    REQUIRE(jb_code_unload(id) == 0 && munmap(code, 4096) == 0);
    shape = shape[1].name ? shape + 1 : shapes;
}

static void *repeat(void *job)
{
    while (!is_over)
        ((void (*)(void))job)();
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    plugins = argv + 2;
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    REQUIRE(sigaction(SIGPROF, &action, NULL) == 0);
    void *jobs[] = {throw_and_catch, open_plugins, announce, announce};
    enum { JOBS = sizeof jobs / sizeof *jobs };
    pthread_t threads[JOBS];
    for (int i = 0; i < JOBS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, repeat, jobs[i]) == 0);
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < strtod(argv[1], NULL) * 1e9) {
        for (int i = 0; i < JOBS; i++)
            pthread_kill(threads[i], SIGPROF);
        usleep(1000);
    }
    is_over = true;
    for (int i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    printf("{\"traces\": %lu, \"whole\": %lu, \"in_vdso\": %lu, \"in_generated\": %lu, "
           "\"misnamed\": %lu, \"ns_each\": %lu}\n",
           traces, whole, in_vdso, in_generated, misnamed, total_ns / traces);
}
