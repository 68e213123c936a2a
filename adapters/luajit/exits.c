/* os.exit closes no Lua state, and other threads may be running theirs. So all counts are on one
 * list, which the end of the process goes through. */
#include "adapters/luajit/exits.h"

#include <jitbeacon/jitbeacon.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

/* Reports get rarer as a count grows. A process that is killed loses what is unreported. */
enum { LEAST_REPORTED = 16, UNREPORTED_FRACTION = 16 };

struct exit_count {
    _Atomic uint64_t unreported;
    uint64_t total;
    int64_t code;
    uint32_t offset;
};

struct exit_counts {
    LIST_ENTRY(exit_counts) link;
    uint32_t exit_count;
    struct exit_count exits[];
};

/* A signal handler may call exit() on the thread that holds it. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static LIST_HEAD(, exit_counts) all;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void forget_parents_counts(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    for (struct exit_counts *counts = LIST_FIRST(&all); counts; counts = LIST_NEXT(counts, link))
        for (uint32_t exit = 0; exit < counts->exit_count; exit++)
            counts->exits[exit].unreported = counts->exits[exit].total = 0;
}

static void report_trace(struct exit_counts *counts)
{
    for (uint32_t exit = 0; exit < counts->exit_count; exit++)
        exits_report(counts, exit);
}

static void report_all(void)
{
    if (pthread_mutex_lock(&lock) != 0)
        return;
    for (struct exit_counts *counts = LIST_FIRST(&all); counts; counts = LIST_NEXT(counts, link))
        report_trace(counts);
    drop_lock();
}

static void watch_process(void)
{
    pthread_atfork(take_lock, drop_lock, forget_parents_counts);
    atexit(report_all);
}

struct exit_counts *exits_new(uint32_t exit_count, int64_t code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    struct exit_counts *counts = calloc(1, sizeof *counts + exit_count * sizeof *counts->exits);
    if (!counts)
        return NULL;
    counts->exit_count = exit_count;
    for (uint32_t exit = 0; exit < exit_count; exit++)
        counts->exits[exit].code = code;
    take_lock();
    LIST_INSERT_HEAD(&all, counts, link);
    drop_lock();
    return counts;
}

void exits_place(struct exit_counts *counts, uint32_t exit, int64_t code, uint32_t offset)
{
    counts->exits[exit].code = code;
    counts->exits[exit].offset = offset;
}

void exits_count(struct exit_counts *counts, uint32_t exit)
{
    if (!counts || exit >= counts->exit_count)
        return;
    struct exit_count *count = &counts->exits[exit];
    if (++count->unreported >= LEAST_REPORTED + ++count->total / UNREPORTED_FRACTION)
        exits_report(counts, exit);
}

void exits_report(struct exit_counts *counts, uint32_t exit)
{
    if (!counts || exit >= counts->exit_count)
        return;
    struct exit_count *count = &counts->exits[exit];
    uint64_t unreported = atomic_exchange(&count->unreported, 0);
    if (unreported)
        jb_jit_report(&(struct jb_jit_event){
            .size = sizeof(struct jb_jit_event),
            .kind = JB_JIT_GUARD_FAILED,
            .code = count->code,
            .offset = count->offset,
            .guard = exit,
            .count = unreported,
        });
}

void exits_free(struct exit_counts *counts)
{
    if (!counts)
        return;
    take_lock();
    LIST_REMOVE(counts, link);
    drop_lock();
    report_trace(counts);
    free(counts);
}
