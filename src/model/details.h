/* What libjitbeacon says of a body beyond its name and lines, and what later became of it. */
#pragma once

#include "model/code_map.h"

/* The profile's own copy of a load's details, or NULL if it has none. */
const struct code_details *details_copy(struct profile *profile,
                                        const struct code_load_event *load);

/* Fills the profile's `moves` and `patches`. Needs the code map. */
void details_find_history(struct profile *profile, const struct code_changes *changes);
