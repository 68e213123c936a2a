/* Gives each new thread the call path that started it. */
#include "wrap.h"

#include <pthread.h>
#include <sys/mman.h>

DECLARE_WRAPPED(pthread_create);

/* Mapped, since a call to malloc might be counted as the program's. */
struct start {
    void *(*routine)(void *);
    void *argument;
    uint64_t origin;
};

static __attribute__((noinline)) void begin(struct start *start)
{
    bool holds = HOOKS_HOLD();
    jb_thread_begin(NULL, start->origin);
    if (holds)
        hooks_release();
    munmap(start, sizeof *start);
}

static void *start_thread(void *mapped)
{
    struct start start = *(struct start *)mapped;
    begin(mapped);
    return start.routine(start.argument);
}

static __attribute__((noinline)) uint64_t find_origin(void)
{
    if (!HOOKS_HOLD())
        return 0;
    uint64_t origin = jb_thread_origin();
    hooks_release();
    return origin;
}

EXPORTED int WRAPPER(pthread_create)(pthread_t *thread, const pthread_attr_t *attr,
                                     void *(*routine)(void *), void *arg)
{
    uint64_t origin = hooks_have_run() ? find_origin() : 0;
    struct start *start = origin ? mmap(NULL, sizeof *start, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : MAP_FAILED;
    if (start == MAP_FAILED)
        return WRAPPED(pthread_create)(thread, attr, routine, arg);
    *start = (struct start){routine, arg, origin};
    int error = WRAPPED(pthread_create)(thread, attr, start_thread, start);
    if (error)
        munmap(start, sizeof *start);
    return error;
}
