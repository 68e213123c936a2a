#include "adapters/pypy/counters.h"

#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* A kill loses what was counted in the last pause. That grows with the number of counts that have
 * changed, so that a large program fills the profile no faster than a small one. */
enum { LEAST_PAUSE_MS = 100, PAUSE_MS_PER_REPORT = 1 };

struct counted_code {
    int64_t code;
    bool is_reported;
    size_t count;
    struct watched {
        struct pypy_counter counter;
        uint64_t reported;
    } counters[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *codes; /* By id. */
static size_t report_count;
static bool has_thread, has_handlers;

static int compare_codes(const void *left, const void *right)
{
    const struct counted_code *a = left, *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

/* PyPy never frees a counter, but sets it back to 0 when it has logged it. */
static uint64_t take_count(struct watched *watched)
{
    uint64_t now = *(const volatile uint64_t *)(uintptr_t)watched->counter.address;
    uint64_t before = now < watched->reported ? 0 : watched->reported;
    watched->reported = now;
    return now - before;
}

static void report_code(struct counted_code *code)
{
    for (size_t i = 0; i < code->count; i++) {
        const struct pypy_counter *counter = &code->counters[i].counter;
        uint64_t count = take_count(&code->counters[i]);
        if (!count && code->is_reported)
            continue;
        struct jb_jit_event event = pypy_executed_event(code->code, counter, count);
        jb_jit_report(&event);
        report_count++;
    }
    code->is_reported = true;
}

static void report_node(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        report_code(*(struct counted_code *const *)node);
}

static size_t report_all(void)
{
    pthread_mutex_lock(&lock);
    report_count = 0;
    twalk(codes, report_node);
    size_t count = report_count;
    pthread_mutex_unlock(&lock);
    return count;
}

void counters_report(void)
{
    report_all();
}

static void *watch(void *unused)
{
    for (size_t reports = 0;; reports = report_all()) {
        size_t pause_ms = LEAST_PAUSE_MS + reports * PAUSE_MS_PER_REPORT;
        nanosleep(&(struct timespec){(time_t)(pause_ms / 1000), (long)(pause_ms % 1000 * 1000000)},
                  NULL);
    }
    return unused;
}

/* The library's own handler was there first, so this lock is taken before its lock here too. */
static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

static void skip_node(const void *node, VISIT visit, int depth)
{
    (void)depth;
    struct counted_code *code = *(struct counted_code *const *)node;
    for (size_t i = 0; (visit == postorder || visit == leaf) && i < code->count; i++)
        take_count(&code->counters[i]);
}

/* What has been counted so far is the parent's to report. */
static void after_fork_in_child(void)
{
    twalk(codes, skip_node);
    has_thread = false;
    after_fork();
}

void counters_watch(void)
{
    if (has_thread || !codes)
        return;
    if (!has_handlers && pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0)
        return;
    has_handlers = true;
    sigset_t all, theirs;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &theirs);
    pthread_t thread;
    has_thread = pthread_create(&thread, NULL, watch, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &theirs, NULL);
    if (has_thread) {
        pthread_setname_np(thread, "jitbeacon");
        pthread_detach(thread);
    }
}

void counters_add(int64_t code, const struct pypy_counter *counters, size_t count)
{
    struct counted_code *added = malloc(sizeof *added + count * sizeof *added->counters);
    if (!added)
        return;
    *added = (struct counted_code){.code = code, .count = count};
    for (size_t i = 0; i < count; i++)
        added->counters[i] = (struct watched){.counter = counters[i]};
    pthread_mutex_lock(&lock);
    if (!tsearch(added, &codes, compare_codes))
        free(added);
    pthread_mutex_unlock(&lock);
    counters_watch();
}

void counters_remove(int64_t code)
{
    if (!codes)
        return;
    pthread_mutex_lock(&lock);
    void *node = tfind(&(struct counted_code){.code = code}, &codes, compare_codes);
    if (node) {
        struct counted_code *removed = *(struct counted_code **)node;
        report_code(removed);
        tdelete(removed, &codes, compare_codes);
        free(removed);
    }
    pthread_mutex_unlock(&lock);
}
