/* For our threads that must wake on time. */
#pragma once

#include <stdint.h>

/* From Linux 6.12, a thread that asks for short slices gets a busy processor at once. */
void ask_for_short_slices(uint64_t slice_ns);
