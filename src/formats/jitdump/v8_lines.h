/* What is wrong with V8's line tables, and how much of them can still be believed. */
#pragma once

#include "formats/jitdump/lines.h"

/* Node 20 and older write each line's file name from memory that they have just freed, so its first
 * 16 bytes are the allocator's. Its length is right, and the load's name has the script's path.
 * Fills `table` from its `garbled` record, with line 0 under any other path. False if it cannot. */
bool v8_lines_mend(struct jitdump_line_table *table, const struct code_load_event *load);

/* A baseline table has offsets into the bytecode, so it places no line; but as nothing is inlined
 * there, it shows which positions its script has. An optimized table puts lines that were inlined
 * from other scripts under the wrong path; those that its script is not known to have become line
 * 0. False if the table is of no use to its code. */
bool v8_lines_vet(struct v8_positions *positions, struct jitdump_line_table *table,
                  const char *name);
