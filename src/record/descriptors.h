/* A recorder that runs out of descriptors fails in many small ways, so it is watched in one place.
 */
#pragma once

#include "base/error.h"

/* Fails if too few are left to begin a recording. */
struct error *descriptors_check(void);

/* Whether so few are left that opening a file may have failed. */
bool descriptors_are_short(void);
