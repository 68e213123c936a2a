/* Allocations that fail on demand. The linker sends the library's here. */
#pragma once

#include <stdbool.h>

/* While it is armed, so many succeed. Then one fails, or all do. */
extern long allocations_left;
extern bool is_armed, keeps_failing, has_failed;
