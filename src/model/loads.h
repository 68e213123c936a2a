/* Putting a profile's code loads in order, and checking them against each other. */
#pragma once

#include "model/code_map.h"

/* Sorts by time. Drops each line of a perf map that repeats a load with a real time, and whatever a
 * jitdump or a map repeats of libjitbeacon's own account. */
void loads_settle(struct profile *profile, const struct code_changes *changes);

/* How many lines of a perf map without times a later line overlaps. Needs the code map. */
size_t loads_count_overridden(struct profile *profile);
