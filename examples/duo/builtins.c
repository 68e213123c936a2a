/* The C functions that a program can call. They are exported, so that traces name them. */
#include "code_heap.h"
#include "thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_include(<execinfo.h>)
#include <execinfo.h>
#else
#define backtrace(addresses, capacity) (fail("where() needs a C library that has backtrace()"), 0)
#endif

enum { MAX_FRAMES = 64 };

/* print(x) */
int64_t duo_print(const int64_t *arguments)
{
    printf("%" PRId64 "\n", arguments[0]);
    return arguments[0];
}

/* argument(n, otherwise): the nth number on the command line, from 0. */
int64_t duo_argument(const int64_t *arguments)
{
    for (int64_t i = 0; program.arguments[i]; i++)
        if (i == arguments[0])
            return strtoll(program.arguments[i], NULL, 10);
    return arguments[1];
}

/* spin(n): spends n steps in C. It is a place for samples and for a breakpoint. */
int64_t duo_spin(const int64_t *arguments)
{
    for (volatile int64_t step = 0; step < arguments[0];)
        step++;
    return 0;
}

/* wait(): says "waiting" and reads a line, which leaves time to attach a tool. */
int64_t duo_wait(const int64_t *arguments)
{
    (void)arguments;
    puts("waiting");
    fflush(stdout);
    for (int next = 0; next != '\n' && next != EOF;)
        next = getchar();
    return 0;
}

/* idle(milliseconds): sleeps. Unlike wait(), it serves `jitbeacon ctl` meanwhile. */
int64_t duo_idle(const int64_t *arguments)
{
    fflush(stdout);
    uint64_t end_ns = now_ns() + (arguments[0] > 0 ? (uint64_t)arguments[0] * 1000000 : 0);
    for (uint64_t time_ns; (time_ns = now_ns()) < end_ns;)
        if (jb_poll_wait(end_ns - time_ns))
            jb_poll();
    return 0;
}

/* snapshot(): prints what the compiler has done since the last one. */
int64_t duo_snapshot(const int64_t *arguments)
{
    (void)arguments;
    print_changes();
    return 0;
}

/* fork(): gives 0 in a child, and 1 here when the child has ended. */
int64_t duo_fork(const int64_t *arguments)
{
    (void)arguments;
    if (!thread_is_alone())
        fail("cannot fork while other threads run");
    code_heap_report_calls(); /* Or else the child would report them too. */
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        fail("cannot fork");
    return child > 0 && waitpid(child, NULL, 0) == child;
}

/* throw(x): goes to the innermost `catch`. It leaves no call; whoever catches says so once. */
int64_t duo_throw(const int64_t *arguments)
{
    if (!self.handler)
        fail("nothing catches %" PRId64, arguments[0]);
    self.thrown = arguments[0];
    _longjmp(self.handler->jump, 1);
}

/* join(thread): waits for it, and gives its result. */
int64_t duo_join(const int64_t *arguments)
{
    return thread_join(arguments[0]);
}

/* profile(on): switches the call profiler on or off. */
int64_t duo_profile(const int64_t *arguments)
{
    return arguments[0] ? jb_enable("calls") : jb_disable("calls");
}

/* peek(address): a way to crash. */
__attribute__((no_sanitize("address", "undefined"))) int64_t duo_peek(const int64_t *arguments)
{
    return *(volatile int64_t *)(intptr_t)arguments[0];
}

static void print_place(const char *return_address)
{
    struct jb_frame frames[8];
    char text[4096];
    int count = jb_lookup(return_address - 1, frames, 8, text, sizeof text);
    for (const struct jb_frame *frame = frames; frame < frames + count; frame++)
        printf("%s (%s) at %s:%" PRIu32 "\n", frame->name,
               frame->flags & JB_FRAME_INLINED ? "inlined" : frame->tier, basename(frame->file),
               frame->line);
}

/* where(): prints the program's frames as libc's backtrace finds them. That takes the unwind sink.
 */
int64_t duo_where(const int64_t *arguments)
{
    (void)arguments;
    void *addresses[MAX_FRAMES];
    int count = backtrace(addresses, MAX_FRAMES);
    for (int i = 0; i < count; i++)
        print_place(addresses[i]);
    return 0;
}

/* trace(): prints the whole stack, and needs no sink. */
int64_t duo_trace(const int64_t *arguments)
{
    (void)arguments;
    struct jb_frame frames[MAX_FRAMES];
    char text[8192];
    int count = jb_backtrace(NULL, frames, MAX_FRAMES, text, sizeof text);
    fflush(stdout);
    return count < 0 ? count : jb_backtrace_print(fileno(stdout), frames, (size_t)count);
}

#define BUILTIN(word, count)                                                                       \
    {                                                                                              \
        .name = #word, .parameter_count = (count), .is_builtin = true,                             \
        .entry = (entry_point *)duo_##word                                                         \
    }

static struct function builtins[] = {
    BUILTIN(print, 1),    BUILTIN(argument, 2), BUILTIN(spin, 1),  BUILTIN(wait, 0),
    BUILTIN(fork, 0),     BUILTIN(throw, 1),    BUILTIN(join, 1),  BUILTIN(profile, 1),
    BUILTIN(peek, 1),     BUILTIN(where, 0),    BUILTIN(trace, 0), BUILTIN(idle, 1),
    BUILTIN(snapshot, 0),
};

struct function *find_builtin(const char *name)
{
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}
