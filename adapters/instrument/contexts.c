/* Gives each context of swapcontext its own open calls. A context may be resumed never or twice, so
 * its calls wait in a table, until it is resumed or its ucontext_t is saved to again. */
#include "wrap.h"

#include <errno.h>
#include <pthread.h>
#include <ucontext.h>

DECLARE_WRAPPED(swapcontext);

enum { BUCKET_COUNT = 16381 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct frames *buckets[BUCKET_COUNT];
static uint64_t last_serial;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static struct frames **link_to(const void *context)
{
    struct frames **link = &buckets[(uintptr_t)context % BUCKET_COUNT];
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    return link;
}

/* Returns the serial to resume with, or 0 if there are no calls to keep. */
static uint64_t suspend(const void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    struct frames *frames = hooks_exchange_frames(NULL);
    if (!frames)
        return 0;
    jb_coroutine_switch(NULL, 0);
    lock();
    struct frames **link = link_to(context), *forgotten = *link;
    frames->next = forgotten ? forgotten->next : NULL;
    frames->context = context;
    uint64_t serial = frames->serial = ++last_serial;
    *link = frames;
    unlock();
    if (forgotten)
        frames_free(forgotten);
    return serial;
}

static void resume(const void *context, uint64_t serial)
{
    lock();
    struct frames **link = link_to(context);
    struct frames *frames = *link && (*link)->serial == serial ? *link : NULL;
    if (frames)
        *link = frames->next;
    unlock();
    /* These are of a context that returned, or left by setcontext. */
    struct frames *ended = hooks_exchange_frames(frames);
    if (ended) {
        frames_leave_all(ended);
        frames_free(ended);
    }
    if (frames)
        jb_coroutine_switch(frames->coroutine, 0);
}

EXPORTED int WRAPPER(swapcontext)(ucontext_t *oucp, const ucontext_t *ucp)
{
    if (!hooks_have_run() || !HOOKS_HOLD())
        return WRAPPED(swapcontext)(oucp, ucp);
    uint64_t serial = suspend(oucp);
    hooks_release();
    int result = WRAPPED(swapcontext)(oucp, ucp);
    if (HOOKS_HOLD()) {
        int os_errno = errno;
        resume(oucp, serial);
        errno = os_errno;
        hooks_release();
    }
    return result;
}
