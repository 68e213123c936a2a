#include "base/clock.h"
#include "formats/jbp/samples.h"

static void begin_block(struct sample_writer *writer, struct column *columns)
{
    VEC_GROW_TO(writer->frames, 1);
    VEC_GROW_TO(writer->stacks, 1);
    struct column *header = &columns[COLUMN_SAMPLE_HEADER];
    put_number(header, writer->era);
    put_number(header, writer->stacks.count);
    put_number(header, writer->frames.count);
    writer->period_us = writer->next_period_us;
    put_number(header, writer->period_us);
    writer->first_time_us = 0;
}

static void put_entry(struct sample_writer *writer, struct column *columns, uint64_t who,
                      uint32_t stack)
{
    put_number(&columns[COLUMN_SAMPLE_THREADS], who);
    put_number(&columns[COLUMN_SAMPLE_STACKS], writer->growth ? writer->base_stack : stack);
    put_number(&columns[COLUMN_SAMPLE_GROWTH], writer->growth);
    writer->growth = 0;
}

/* Unless the next event builds on them, pending frames become an entry without a sample. */
static void settle_growth(struct sample_writer *writer, struct column *columns, uint32_t next_stack)
{
    if (writer->growth && next_stack != writer->stacks.count - 1)
        put_entry(writer, columns, 0, 0);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static uint32_t put_new_frame(struct sample_writer *writer, struct column *columns, uint32_t caller,
                              uint64_t address)
{
    struct packed_frame above = writer->frames.items[caller];
    uint64_t sibling = writer->frames.items[above.first_callee].address;
    bool is_near_sibling =
        above.callee_count && distance(address, sibling) < distance(address, above.address);
    put_number(&columns[COLUMN_SAMPLE_CALLEES],
               is_near_sibling ? CALLEE_NEAR_SIBLING : CALLEE_NEAR_CALLER);
    put_difference(&columns[COLUMN_SAMPLE_NEW_FRAMES], address,
                   is_near_sibling ? sibling : above.address);
    VEC_PUSH(writer->frames, (struct packed_frame){.address = address});
    return (uint32_t)writer->frames.count - 1;
}

static uint32_t put_frame(struct sample_writer *writer, struct column *columns, uint32_t caller,
                          uint64_t address)
{
    uint64_t *known = u64map_slot(&writer->frame_of_address, address);
    bool is_new = !*known;
    if (is_new)
        *known = put_new_frame(writer, columns, caller, address);
    uint32_t frame = (uint32_t)*known;

    uint64_t *rank = u64map_slot(&writer->rank_of_call, key_of_pair(caller, frame));
    if (*rank) {
        put_number(&columns[COLUMN_SAMPLE_CALLEES], CALLEE_FIRST_RANK + *rank - 1);
        return frame;
    }
    struct packed_frame *above = &writer->frames.items[caller];
    *rank = ++above->callee_count;
    if (*rank == 1)
        above->first_callee = frame;
    if (!is_new) {
        put_number(&columns[COLUMN_SAMPLE_CALLEES], CALLEE_KNOWN_FRAME);
        put_number(&columns[COLUMN_SAMPLE_KNOWN_FRAMES], frame);
    }
    return frame;
}

static void put_stack(struct sample_writer *writer, struct column *columns,
                      const struct stack_event *stack)
{
    settle_growth(writer, columns, stack->parent);
    if (!writer->growth++)
        writer->base_stack = stack->parent;
    uint64_t address =
        stack->parent ? stack->address : stack->address << ROOT_KIND_BITS | stack->root;
    struct packed_stack above = writer->stacks.items[stack->parent];
    VEC_PUSH(writer->stacks, (struct packed_stack){put_frame(writer, columns, above.frame, address),
                                                   stack->parent ? above.depth + 1 : 0});
}

static void put_sample(struct sample_writer *writer, struct column *columns,
                       const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    settle_growth(writer, columns, sample->stack);
    put_entry(writer, columns, 1 + ((uint64_t)sample->thread << 1 | sample->is_waiting),
              sample->stack);
    /* Counted from the leaf, since most guesses are near it. */
    uint32_t depth = writer->stacks.items[sample->stack].depth;
    put_number(&columns[COLUMN_SAMPLE_INFERRED],
               sample->inferred_frames ? 1 + depth - MIN(sample->inferred_frames, depth) : 0);
    /* Rounded up, so that a sample never moves to before the load of its code. */
    uint64_t time_us = howmany(event->time_ns, NS_PER_US);
    uint64_t *last_us = u64map_slot(&writer->last_time_us, sample->thread);
    put_difference(&columns[COLUMN_SAMPLE_TIMES], time_us,
                   *last_us ? *last_us - 1 + writer->period_us : writer->first_time_us);
    *last_us = time_us + 1;
    if (!writer->first_time_us)
        writer->first_time_us = time_us;
}

void sample_writer_put(struct sample_writer *writer, struct draft *draft, const struct event *event)
{
    if (!draft->columns[COLUMN_SAMPLE_HEADER].bytes.count)
        begin_block(writer, draft->columns);
    if (event->kind == EVENT_STACK)
        put_stack(writer, draft->columns, &event->stack);
    else
        put_sample(writer, draft->columns, event);
}

void sample_writer_end_block(struct sample_writer *writer, struct draft *draft)
{
    settle_growth(writer, draft->columns, 0);
    u64map_free(&writer->last_time_us);
}

void sample_writer_forget(struct sample_writer *writer)
{
    VEC_FREE(writer->frames);
    VEC_FREE(writer->stacks);
    u64map_free(&writer->frame_of_address);
    u64map_free(&writer->rank_of_call);
    u64map_free(&writer->last_time_us);
    writer->era++;
}
