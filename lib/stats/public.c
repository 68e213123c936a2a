/* The exports of <jitbeacon/stats.h>. Only the copy that made a snapshot knows its layout. */
#include "lib/api.h"

int jb_snapshot_take(const struct jb_snapshot *earlier, struct jb_snapshot **snapshot)
{
    return jbi_api()->snapshot_take(earlier, snapshot);
}

void jb_snapshot_free(struct jb_snapshot *snapshot)
{
    jbi_api()->snapshot_free(snapshot);
}

const struct jb_unit_stats *jb_snapshot_unit(const struct jb_snapshot *snapshot, size_t index)
{
    return jbi_api()->snapshot_unit(snapshot, index);
}

const struct jb_function_stats *jb_snapshot_function(const struct jb_snapshot *snapshot,
                                                     size_t index)
{
    return jbi_api()->snapshot_function(snapshot, index);
}

const struct jb_recent_event *jb_snapshot_event(const struct jb_snapshot *snapshot, size_t index)
{
    return jbi_api()->snapshot_event(snapshot, index);
}
