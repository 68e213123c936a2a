/* Blocks of samples, with the stacks that they are the first to use.
 *
 * A new stack is an older one plus some frames. Most of those have been called from the same place
 * before, so a frame is written as its rank among its caller's callees: a few bits. */
#pragma once

#include "base/u64map.h"
#include "formats/event.h"
#include "formats/jbp/block.h"

/* Between two EVENT_FORGET_STACKS. */
enum { JBP_MAX_STACKS = 1 << 26 };

enum {
    COLUMN_SAMPLE_HEADER,
    COLUMN_SAMPLE_THREADS,
    COLUMN_SAMPLE_TIMES,
    COLUMN_SAMPLE_STACKS,
    COLUMN_SAMPLE_GROWTH,
    COLUMN_SAMPLE_CALLEES,
    COLUMN_SAMPLE_KNOWN_FRAMES,
    COLUMN_SAMPLE_NEW_FRAMES,
    COLUMN_SAMPLE_INFERRED,
};

/* In the callee column. Anything higher is CALLEE_FIRST_RANK plus a rank. */
enum {
    CALLEE_KNOWN_FRAME,  /* Not seen under this caller yet. */
    CALLEE_NEAR_CALLER,  /* A new frame, whose address is relative to its caller's... */
    CALLEE_NEAR_SIBLING, /* ...or to that of its caller's first callee. */
    CALLEE_FIRST_RANK,
};

/* Frame 0 is the caller of all roots. A root's address holds its process and its kind. */
struct packed_frame {
    uint64_t address;
    uint32_t first_callee, callee_count;
};

struct packed_stack {
    uint32_t frame, depth;
};

enum { ROOT_KIND_BITS = 2 };

/* A zeroed one is ready. */
struct sample_writer {
    VEC(struct packed_frame) frames;
    VEC(struct packed_stack) stacks;
    struct u64map frame_of_address, rank_of_call; /* Values are 1 higher. */
    struct u64map last_time_us;                   /* By thread, in this block; 1 higher. */
    uint64_t next_period_us;                      /* The caller sets it. */
    uint64_t era, period_us, first_time_us;
    uint32_t base_stack, growth; /* Frames that no sample has claimed yet. */
};

/* Takes EVENT_STACK and EVENT_SAMPLE. */
void sample_writer_put(struct sample_writer *writer, struct draft *draft,
                       const struct event *event);

/* Call it before the draft is packed. */
void sample_writer_end_block(struct sample_writer *writer, struct draft *draft);

/* Between blocks: drops the tables and starts a new era. */
void sample_writer_forget(struct sample_writer *writer);

/* A zeroed one is ready, but takes no block to have been lost. */
struct sample_reader {
    VEC(struct packed_frame) frames; /* UNKNOWN_ADDRESS if its block was lost. */
    VEC(struct unpacked_stack) stacks;
    VEC(uint32_t) callees; /* A frame has a run of them by rank, from its `first_callee` on. */
    uint64_t era;
    uint32_t stacks_emitted;
    bool has_missed_blocks;   /* In this era. */
    uint64_t samples_skipped; /* Their stacks were in a block that was lost. */
    uint64_t max_lost_stacks; /* How many more we believe lost blocks to have held. */
};

/* Emits the block's events. Returns false if it is malformed. */
bool sample_reader_read(struct sample_reader *reader, struct block *block, struct event_sink *sink);
void sample_reader_free(struct sample_reader *reader);
