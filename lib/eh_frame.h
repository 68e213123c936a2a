/* Unwind rules, from whichever form a JIT gave them in to whichever form a consumer takes. */
#pragma once

#include "lib/description.h"
#include "lib/unwind/cfi.h"

/* Appends the form that a description holds: a whole .eh_frame with its terminator, padded to 4
 * bytes, whose pointers are absolute, except that those into the code are offsets from its start.
 * Appends nothing if `opts` has no rules. Returns 0 or -EINVAL. */
int jbi_eh_frame_describe(struct jbi_buffer *buffer, uint64_t start, uint32_t size,
                          const struct jb_code_opts *opts);

/* A description's rules, for lib/unwind/cfi.h to read in place, as those of code at that address.
 * The table is empty if there are none. Signals: async-signal-safe. */
struct jbi_table jbi_eh_frame_table(struct jbi_description description, uint64_t code_address);

struct jbi_eh_frame_placement {
    uint64_t code_address;
    /* Code addresses are 32-bit and relative, as perf needs, for a table whose first appended byte
     * is at `table_address`. Otherwise they are absolute, and the table may lie anywhere. */
    bool is_relative;
    uint64_t table_address;
    bool omits_terminator; /* So that another code's entries can follow. */
};

/* Appends a description's rules as an .eh_frame for code at that place; nothing if it has none. */
void jbi_eh_frame_place(struct jbi_buffer *buffer, struct jbi_description description,
                        const struct jbi_eh_frame_placement *placement);
