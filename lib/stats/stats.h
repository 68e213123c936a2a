/* The sink "stats", for the rest of the library. All of it is for the lock's holder. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

/* Does nothing if it is on already. Returns 0 or -ENOMEM. */
int jbi_stats_switch_on(void);

/* Opens them to other processes again, if the host has closed their descriptor. */
void jbi_stats_show_again(void);

/* Without those from before a fork. Returns whether it is on; if not, they are zero.
 * JBI_FOR_EACH_TOTAL in layout.h lists the members. */
bool jbi_stats_own_totals(struct jb_totals *totals);

int jbi_stats_take(const struct jb_snapshot *earlier, struct jb_snapshot **snapshot);
