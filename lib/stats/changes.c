#include "lib/stats/changes.h"

#include "lib/stats/baseline.h"
#include "lib/stats/snapshot.h"
#include "lib/stats/tables.h"

#include <errno.h>
#include <stdlib.h>

enum { MAX_GONE = 4096 };

/* A ring of the latest units to go. */
static struct gone {
    int64_t code;
    uint64_t first_stamp;
} * gone;
static uint64_t gone_count;

bool jbi_changes_open(void)
{
    gone_count = 0;
    gone = calloc(MAX_GONE, sizeof *gone);
    return gone != NULL;
}

void jbi_changes_close(void)
{
    free(gone);
    gone = NULL;
}

void jbi_changes_note_gone(const struct jbi_stats_unit *unit)
{
    gone[gone_count++ % MAX_GONE] = (struct gone){unit->code, unit->first_stamp};
}

static void list_gone(struct jbi_snapshot *snapshot, const struct jbi_snapshot *earlier)
{
    for (uint64_t i = earlier->gone_count; i < gone_count; i++)
        if (gone[i % MAX_GONE].first_stamp <= earlier->stamp)
            snapshot->gone[snapshot->head.gone_count++] = gone[i % MAX_GONE].code;
}

/* "[others]" gains what no listed function has, and not the past of those that it has taken over.
 */
static bool keep_only_gains(struct jbi_snapshot *snapshot, const struct jbi_snapshot *earlier)
{
    jbi_totals_subtract(&snapshot->head.totals, &earlier->totals);
    struct jb_totals rest = snapshot->head.totals, *others = NULL;
    snapshot->baseline = jbi_baseline_share(earlier->baseline);
    for (size_t i = 0; i < snapshot->head.function_count; i++) {
        struct jbi_function_place place = snapshot->places[i];
        struct jb_totals *totals = &snapshot->functions[i].totals, now = *totals;
        if (place.slot == JBI_STATS_MAX_FUNCTIONS) {
            others = totals;
            continue;
        }
        struct jb_totals *before = jbi_baseline_at(&snapshot->baseline, place.slot);
        if (!before)
            return false;
        if (place.first_stamp <= earlier->stamp)
            jbi_totals_subtract(totals, before);
        *before = now;
        jbi_totals_subtract(&rest, totals);
    }
    if (others && earlier->stamp)
        *others = rest;
    return true;
}

static const struct jbi_snapshot *whole_of(const struct jb_snapshot *head)
{
    return (const struct jbi_snapshot *)head;
}

int jbi_changes_since(const struct jb_snapshot *earlier, struct jb_snapshot **result)
{
    static const struct jbi_snapshot nothing;
    /* The sink may have been off in between. */
    bool is_continued = earlier && whole_of(earlier)->opened_ns == jbi_tables->since_ns;
    const struct jbi_snapshot *base = is_continued ? whole_of(earlier) : &nothing;
    bool knows_gone = is_continued && gone_count - base->gone_count <= MAX_GONE;
    struct jbi_snapshot_request request = {
        .tables = jbi_tables,
        .size = jbi_tables->size,
        .units_after = knows_gone ? base->stamp : 0,
        .rest_after = base->stamp,
        .gone_capacity = knows_gone ? gone_count - base->gone_count : 0,
    };
    struct jbi_snapshot *snapshot;
    int rc = jbi_snapshot_copy(&request, &snapshot);
    if (rc < 0)
        return rc;
    snapshot->opened_ns = jbi_tables->since_ns;
    snapshot->stamp = jbi_tables->stamp;
    snapshot->event_count = jbi_tables->event_count;
    snapshot->gone_count = gone_count;
    snapshot->totals = jbi_tables->totals;
    snapshot->head.missed_events -= base->event_count;
    if (is_continued)
        snapshot->head.since_ns = earlier->time_ns;
    if (knows_gone)
        list_gone(snapshot, base);
    else if (earlier)
        snapshot->head.flags |= JB_SNAPSHOT_ALL_UNITS;
    if (!keep_only_gains(snapshot, base)) {
        jbi_snapshot_free(&snapshot->head);
        return -ENOMEM;
    }
    *result = &snapshot->head;
    return 0;
}

void jbi_snapshot_free(struct jb_snapshot *snapshot)
{
    int os_errno = errno;
    if (snapshot)
        jbi_baseline_release(whole_of(snapshot)->baseline);
    free(snapshot);
    errno = os_errno;
}

const struct jb_unit_stats *jbi_snapshot_unit(const struct jb_snapshot *snapshot, size_t index)
{
    return snapshot && index < snapshot->unit_count ? &whole_of(snapshot)->units[index] : NULL;
}

const struct jb_function_stats *jbi_snapshot_function(const struct jb_snapshot *snapshot,
                                                      size_t index)
{
    return snapshot && index < snapshot->function_count ? &whole_of(snapshot)->functions[index]
                                                        : NULL;
}

const struct jb_recent_event *jbi_snapshot_event(const struct jb_snapshot *snapshot, size_t index)
{
    return snapshot && index < snapshot->event_count ? &whole_of(snapshot)->events[index] : NULL;
}
