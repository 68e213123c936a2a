/* What `ctl stats` prints. */
#pragma once

#include "lib/stats/snapshot.h"
#include "report/ctl/knobs.h"

/* `limit` is on the rows of each table. It sorts the snapshot's functions and units. */
void ctl_print_statistics(const struct ctl_output *output, struct jbi_snapshot *snapshot,
                          size_t limit);
