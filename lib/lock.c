#include "lib/lock.h"

#include "lib/calls/tracer.h"
#include "lib/knobs/page.h"
#include "lib/knobs/requests.h"
#include "lib/knobs/summary.h"
#include "lib/sinks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool has_started;
static int saved_errno, saved_cancel_state;

/* The kernel clears it in a child, also one that was made without running the fork handlers. */
static bool *is_own_process;

static _Thread_local struct {
    bool has_lock, has_lock_for_fork;
    unsigned batch_depth;
} thread;

static void before_fork(void)
{
    thread.has_lock_for_fork = !thread.has_lock;
    if (thread.has_lock_for_fork)
        pthread_mutex_lock(&mutex);
}

static void after_fork(void)
{
    if (thread.has_lock_for_fork)
        pthread_mutex_unlock(&mutex);
}

static void become_child(void)
{
    jbi_sinks_disinherit();
    jbi_tracer_disinherit();
    jbi_requests_disinherit();
    if (is_own_process)
        *is_own_process = true;
}

/* At once, since the child may close or reuse our descriptors before it next calls us. */
static void after_fork_in_child(void)
{
    int os_errno = errno;
    if (thread.has_lock_for_fork)
        become_child();
    after_fork();
    errno = os_errno;
}

void jbi_lock_guard_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static void start(void)
{
    has_started = true;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        madvise(page, 1, MADV_WIPEONFORK);
        is_own_process = page;
        *is_own_process = true;
    }
    jbi_sinks_start();
    jbi_summary_start();
}

int jbi_lock(void)
{
    if (thread.has_lock)
        return -EDEADLK;
    int os_errno = errno, cancel_state;
    /* Sinks and listeners pass cancellation points, and a thread must not end with the lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    thread.has_lock = true;
    pthread_mutex_lock(&mutex);
    saved_errno = os_errno;
    saved_cancel_state = cancel_state;
    if (!has_started)
        start();
    else if (is_own_process && !*is_own_process)
        become_child();
    return 0;
}

void jbi_unlock(void)
{
    if (!thread.batch_depth)
        jbi_sinks_flush();
    if (jbi_page_has_stale_switches)
        jbi_page_show_switches();
    int os_errno = saved_errno, cancel_state = saved_cancel_state;
    pthread_mutex_unlock(&mutex);
    thread.has_lock = false;
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = os_errno;
}

bool jbi_is_in_batch(void)
{
    return thread.batch_depth > 0;
}

void jbi_batch_begin(void)
{
    thread.batch_depth++;
}

int jbi_batch_end(void)
{
    if (!thread.batch_depth)
        return -EINVAL;
    int rc = --thread.batch_depth ? 1 : jbi_lock();
    if (rc == 0)
        jbi_unlock();
    return rc < 0 ? rc : 0;
}
