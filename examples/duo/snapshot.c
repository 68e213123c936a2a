/* Asks the library what the compiler has done. */
#include "duo.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static void print_totals(const char *name, const struct jb_totals *totals)
{
    printf("%s: compiles %" PRIu64 ", aborts %" PRIu64 ", deoptimizations %" PRIu64 "\n", name,
           totals->compiles, totals->aborts, totals->deoptimizations);
}

static void print_snapshot(const struct jb_snapshot *snapshot)
{
    print_totals("all functions", &snapshot->totals);
    const struct jb_function_stats *function;
    for (size_t i = 0; (function = jb_snapshot_function(snapshot, i)); i++)
        print_totals(function->name, &function->totals);
    const struct jb_unit_stats *unit;
    for (size_t i = 0; (unit = jb_snapshot_unit(snapshot, i)); i++)
        printf("live: %s (%s), %zu bytes\n", unit->name, unit->tier, unit->size);
    const struct jb_recent_event *event;
    for (size_t i = 0; (event = jb_snapshot_event(snapshot, i)); i++)
        if (*event->jit.reason)
            printf("event: %s, %s\n", event->jit.name, event->jit.reason);
}

void print_changes(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct jb_snapshot *earlier;
    pthread_mutex_lock(&lock);
    struct jb_snapshot *changes;
    int rc = jb_snapshot_take(earlier, &changes);
    if (rc < 0)
        fail("cannot take a snapshot: %s", strerror(-rc));
    print_snapshot(changes);
    jb_snapshot_free(earlier);
    earlier = changes;
    pthread_mutex_unlock(&lock);
}
