/* Hands what the log tells to libjitbeacon. */
#pragma once

#include "formats/pypy/log.h"

/* `wants` is a set of JB_WANT_ bits. */
struct pypy_output *output_start(unsigned wants);

/* The log's clock shows this now. */
void output_set_clock(uint64_t ticks);
