/* Putting a profile's code loads in order, and checking them against each other. */
#pragma once

#include "model/profile.h"

/* Sorts by time, and drops each line of a perf map that repeats a load with a real time. */
void loads_settle(struct profile *profile);

/* How many lines of a perf map without times a later line overlaps. Needs the code map. */
size_t loads_count_overridden(struct profile *profile);
