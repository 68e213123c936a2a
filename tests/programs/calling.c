/* Marks known numbers of calls, for record --trace. The first argument names a scenario. */
#include "program.h"

#include <jitbeacon/jitbeacon.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static jb_token enter(const char *name)
{
    return jb_enter(jb_function(name, "calling.c", 1));
}

static void call(const char *name, int count)
{
    while (count--)
        jb_leave(enter(name));
}

static void execed(void)
{
    call("after_exec", 9);
}

static void end_by_exec(void)
{
    execl("/proc/self/exe", "calling", "execed", NULL);
}

static void end_by_kill(void)
{
    REQUIRE(raise(SIGKILL) == 0);
}

static void end_at_once(void)
{
    _exit(0);
}

static void call_in_child(const char *name, int count, void (*end)(void))
{
    pid_t child = fork();
    if (child == 0) {
        call(name, count);
        end();
        _exit(1);
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
}

static void *work_in_thread(void *unused)
{
    jb_thread_begin("worker", 0);
    jb_token token = enter("in_thread");
    REPEAT_FOR_MS(100, work());
    jb_leave(token);
    return unused;
}

static void family(void)
{
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    jb_token token = enter("top");
    call("early", 1000);
    for (int i = 0; i < 20; i++)
        call_in_child("brief", 50, end_at_once);
    call_in_child("before_exec", 7, end_by_exec);
    call_in_child("killed", 11, end_by_kill);
    call_in_child("crashed", 13, abort);
    call("late", 3);
    jb_leave(token);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work_in_thread, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

/* Returns how long the call took on the wall. */
static uint64_t time_call(const char *name, int working_ms, int sleeping_ms)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    jb_token token = enter(name);
    REPEAT_FOR_MS(working_ms, work());
    usleep(sleeping_ms * 1000);
    jb_leave(token);
    return clock_ns(CLOCK_MONOTONIC) - start_ns;
}

/* Prints the nanoseconds of "working" and of "sleeping". */
static void shares(void)
{
    time_call("warming", 0, 100);
    uint64_t working_ns = 0, sleeping_ns = 0;
    for (int i = 0; i < 20; i++) {
        working_ns += time_call("working", 10, 0);
        sleeping_ns += time_call("sleeping", 0, 20);
    }
    jb_token token = enter("pausing");
    jb_disable("calls");
    usleep(400000);
    jb_leave(token);
    printf("%ju %ju\n", (uintmax_t)working_ns, (uintmax_t)sleeping_ns);
}

/* Each line of input is a name, which it calls 100 times and then answers. From "fork" on,
 * a child does so. */
static void serve(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    call("before", 5);
    enter("serving");
    say("ready");
    for (char name[64]; scanf("%63s", name) == 1;) {
        if (strcmp(name, "fork") == 0 && fork() > 0)
            pause();
        jb_token token = enter(name);
        jb_leave(token);
        call(name, 99);
        printf("%s is %s\n", name, token ? "traced" : "untraced");
        REQUIRE(fflush(stdout) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"family", family}, {"execed", execed}, {"shares", shares}, {"serve", serve}, {0}};
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
