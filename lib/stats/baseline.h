/* Each function's totals when a snapshot was taken, from which later gains are worked out. It is a
 * tree by slot, of which changes share with the earlier snapshot all that they have not touched.
 * NULL is all zeros. */
#pragma once

#include "lib/stats/layout.h"

struct jbi_baseline;

struct jbi_baseline *jbi_baseline_share(struct jbi_baseline *baseline);
void jbi_baseline_release(struct jbi_baseline *baseline);

/* A slot's totals, to read and write. No other holder sees the change. NULL without memory. */
struct jb_totals *jbi_baseline_at(struct jbi_baseline **baseline, uint32_t slot);
