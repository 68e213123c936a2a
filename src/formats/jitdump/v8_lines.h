/* Node 20 and older write each line's file name from memory that they have just freed, so its first
 * 16 bytes are the allocator's. Its length is right, and the load's name has the script's path. */
#pragma once

#include "formats/jitdump/lines.h"

/* Fills `table` from its `garbled` record. Lines of other scripts, which were inlined, become line
 * 0. False if the script's own lines cannot be told from those. */
bool v8_lines_mend(struct jitdump_line_table *table, const struct code_load_event *load);
