#include "base/clock.h"
#include "formats/jbp/samples.h"

#define UNKNOWN_ADDRESS UINT64_MAX
#define UNKNOWN_FRAME UINT32_MAX

struct unpacked_stack {
    uint32_t frame, depth;
    uint32_t emitted_as; /* 0 if any of its frames is unknown. */
};

void sample_reader_free(struct sample_reader *reader)
{
    VEC_FREE(reader->frames);
    VEC_FREE(reader->stacks);
    VEC_FREE(reader->callees);
}

/* Fills in for the stacks and frames of lost blocks. */
static bool begin_block(struct sample_reader *reader, struct cursor *header,
                        struct event_sink *sink)
{
    uint64_t era = cursor_uleb(header), stacks = cursor_uleb(header), frames = cursor_uleb(header);
    if (era != reader->era) {
        sample_reader_free(reader);
        reader->era = era;
        reader->stacks_emitted = 0;
        EMIT(sink, EVENT_FORGET_STACKS, 0, );
    }
    VEC_GROW_TO(reader->frames, 1);
    VEC_GROW_TO(reader->stacks, 1);
    if (stacks > JBP_MAX_STACKS || frames > stacks || stacks < reader->stacks.count ||
        frames < reader->frames.count || stacks - reader->stacks.count > reader->max_lost_stacks)
        return false;
    reader->max_lost_stacks -= stacks - reader->stacks.count;
    reader->has_missed_blocks =
        stacks > 1 && (reader->has_missed_blocks || stacks > reader->stacks.count);
    while (reader->frames.count < frames)
        VEC_PUSH(reader->frames, (struct packed_frame){.address = UNKNOWN_ADDRESS});
    while (reader->stacks.count < stacks)
        VEC_PUSH(reader->stacks, (struct unpacked_stack){.frame = UNKNOWN_FRAME});
    return true;
}

static uint64_t address_of(const struct sample_reader *reader, uint64_t frame)
{
    return frame < reader->frames.count ? reader->frames.items[frame].address : UNKNOWN_ADDRESS;
}

static uint32_t callee_of(const struct sample_reader *reader, uint32_t caller, uint64_t rank)
{
    if (caller >= reader->frames.count || rank >= reader->frames.items[caller].callee_count)
        return UNKNOWN_FRAME;
    return reader->callees.items[reader->frames.items[caller].first_callee + rank];
}

/* A full run, whose length is a power of two, moves to the end and doubles. */
static void add_callee(struct sample_reader *reader, struct packed_frame *caller, uint32_t callee)
{
    size_t count = caller->callee_count++, end = reader->callees.count;
    if (!(count & (count - 1))) {
        VEC_GROW_TO(reader->callees, end + MAX(2 * count, 1));
        memcpy(&reader->callees.items[end], &reader->callees.items[caller->first_callee],
               count * sizeof callee);
        caller->first_callee = (uint32_t)end;
    }
    reader->callees.items[caller->first_callee + count] = callee;
}

static uint32_t take_frame(struct sample_reader *reader, struct cursor *columns, uint32_t caller,
                           uint64_t how)
{
    if (how >= CALLEE_FIRST_RANK)
        return callee_of(reader, caller, how - CALLEE_FIRST_RANK);
    uint32_t frame = (uint32_t)reader->frames.count;
    if (how == CALLEE_KNOWN_FRAME) {
        frame = (uint32_t)cursor_uleb(&columns[COLUMN_SAMPLE_KNOWN_FRAMES]);
    } else {
        uint64_t base =
            address_of(reader, how == CALLEE_NEAR_CALLER ? caller : callee_of(reader, caller, 0));
        uint64_t address = take_difference(&columns[COLUMN_SAMPLE_NEW_FRAMES], base);
        VEC_PUSH(reader->frames,
                 (struct packed_frame){.address = base == UNKNOWN_ADDRESS ? base : address});
    }
    /* A lost block may have given this caller more callees, and then the rank is not known. */
    if (!reader->has_missed_blocks && frame && caller < reader->frames.count)
        add_callee(reader, &reader->frames.items[caller], frame);
    return frame;
}

static uint32_t take_stack(struct sample_reader *reader, struct cursor *columns, uint32_t parent,
                           struct event_sink *sink)
{
    struct unpacked_stack above = reader->stacks.items[parent];
    uint64_t how = cursor_uleb(&columns[COLUMN_SAMPLE_CALLEES]);
    struct unpacked_stack stack = {.frame = take_frame(reader, columns, above.frame, how),
                                   .depth = parent ? above.depth + 1 : 0};
    uint64_t address = address_of(reader, stack.frame);
    if (address != UNKNOWN_ADDRESS && (above.emitted_as || !parent)) {
        stack.emitted_as = ++reader->stacks_emitted;
        EMIT(sink, EVENT_STACK, 0,
             .stack = {.parent = above.emitted_as,
                       .root = parent ? ROOT_THREAD : address % (1 << ROOT_KIND_BITS),

                       .address = parent ? address : address >> ROOT_KIND_BITS});
    }
    VEC_PUSH(reader->stacks, stack);
    return (uint32_t)reader->stacks.count - 1;
}

bool sample_reader_read(struct sample_reader *reader, struct block *block, struct event_sink *sink)
{
    struct cursor *columns = block->columns;
    if (!begin_block(reader, &columns[COLUMN_SAMPLE_HEADER], sink))
        return false;
    uint64_t period_us = cursor_uleb(&columns[COLUMN_SAMPLE_HEADER]), first_time_us = 0;
    CLEANUP(u64map_free) struct u64map last_time_us = {0};
    struct event event = {.kind = EVENT_SAMPLE};
    while (cursor_left(&columns[COLUMN_SAMPLE_THREADS])) {
        uint64_t who = cursor_uleb(&columns[COLUMN_SAMPLE_THREADS]);
        uint64_t stack = cursor_uleb(&columns[COLUMN_SAMPLE_STACKS]);
        uint64_t growth = cursor_uleb(&columns[COLUMN_SAMPLE_GROWTH]);
        if (stack >= reader->stacks.count ||
            growth > cursor_left(&columns[COLUMN_SAMPLE_CALLEES]) ||
            reader->stacks.count + growth > JBP_MAX_STACKS)
            return false;
        for (; growth; growth--)
            stack = take_stack(reader, columns, (uint32_t)stack, sink);
        if (!who)
            continue;

        uint32_t thread = (uint32_t)((who - 1) >> 1);
        uint64_t *last_us = u64map_slot(&last_time_us, thread);
        uint64_t time_us = take_difference(&columns[COLUMN_SAMPLE_TIMES],
                                           *last_us ? *last_us - 1 + period_us : first_time_us);
        *last_us = time_us + 1;
        first_time_us = first_time_us ? first_time_us : time_us;
        uint64_t sure = cursor_uleb(&columns[COLUMN_SAMPLE_INFERRED]);
        /* Until a stack is lost the numbers are the same, and the table is too large for a cache.
         */
        struct unpacked_stack leaf = sure || reader->stacks_emitted + 1 != reader->stacks.count
                                         ? reader->stacks.items[stack]
                                         : (struct unpacked_stack){.emitted_as = (uint32_t)stack};
        if (block_has_failed(block) || time_us > UINT64_MAX / NS_PER_US)
            return false;
        event.time_ns = time_us * NS_PER_US;
        event.sample =
            (struct sample_event){thread, leaf.emitted_as, (who - 1) & 1,
                                  sure && sure <= leaf.depth ? leaf.depth + 1 - (uint32_t)sure : 0};
        if (event.sample.stack)
            sink->emit(sink, &event);
        else
            reader->samples_skipped++;
    }
    return !block_has_failed(block);
}
