/* A stack of any depth in bounded space. Recursion is folded; if that is not enough, frames are
 * dropped from the middle. */
#pragma once

#include "lib/crash/walker.h"

enum { JBI_OUTLINE_ROWS = 320 };

struct jbi_outline {
    uint32_t row_count, frame_count;
    struct jbi_outline_row {
        struct jbi_stop stop;
        uint32_t number; /* Of its first frame. A gap in the numbers is of dropped frames. */
        /* If not 0, the row stands for `repeats` more rounds of the `period` rows before it. */
        uint32_t period, repeats;
    } rows[JBI_OUTLINE_ROWS];
};

void jbi_outline_add(struct jbi_outline *outline, struct jbi_stop stop);
