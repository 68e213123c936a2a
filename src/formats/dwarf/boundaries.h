/* Ranges that may nest and overlap, flattened so that one binary search finds the winner. */
#pragma once

#include "lib/buffer.h"

struct ranked_range {
    uint64_t start, end;
    uint32_t rank; /* Not 0. Where ranges overlap, the highest wins. */
};

/* Holds up to the next one. Rank 0 is a gap. */
struct boundary {
    uint64_t start;
    uint32_t rank;
};

/* Sorts `ranges` by start, and fills `boundaries`. There is one wherever a range starts. */
void boundaries_make(struct jbi_buffer *ranges, struct jbi_buffer *boundaries);

uint32_t boundaries_rank_at(const struct jbi_buffer *boundaries, uint64_t address);
