#pragma once

#include "formats/pypy/log.h"

/* A .pth file has started the JIT before we came, so its helpers have to be found in memory. */
void early_helpers_load(struct pypy_output *output, uint64_t first_trace);
