/* The snapshots that the host takes of its own process. */
#pragma once

#include "lib/stats/layout.h"

/* ---- For the lock's holder ---- */

bool jbi_changes_open(void);
void jbi_changes_close(void);
void jbi_changes_note_gone(const struct jbi_stats_unit *unit);

/* `earlier` may be NULL. */
int jbi_changes_since(const struct jb_snapshot *earlier, struct jb_snapshot **result);

/* ---- For anyone ---- */

__typeof__(jb_snapshot_free) jbi_snapshot_free;
__typeof__(jb_snapshot_unit) jbi_snapshot_unit;
__typeof__(jb_snapshot_function) jbi_snapshot_function;
__typeof__(jb_snapshot_event) jbi_snapshot_event;
