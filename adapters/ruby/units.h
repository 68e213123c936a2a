/* Reports which loads are compiles. YJIT loads basic blocks, and a method's first stands for it. */
#pragma once

#include <stdint.h>

void units_report_function(int64_t id);

/* `method` is a hash of what names the method. `replaced` is the id of its block that has just
 * been written over, or 0. */
void units_report_block(uint64_t method, int64_t id, const void *start, int64_t replaced);
