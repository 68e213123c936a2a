/* Programs that were compiled with -finstrument-functions, but not linked with its hooks. */
#pragma once

#include "runtimes/hints.h"

/* If calls are to be traced, has every program preload libjitbeacon-instrument. */
void instrumented_add_hints(struct hints *hints);
