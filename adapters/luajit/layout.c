#include "adapters/luajit/layout.h"

#include "adapters/luajit/recording.h"

#include <string.h>

enum { JUMP = 0xe9, JUMP_BYTES = 5, ESCAPE = 0x0f, BRANCH = 0x80, BRANCH_BYTES = 6 };

struct exit_jump {
    uint32_t end, exit;
};

struct search {
    const struct recording *recording;
    const struct ir *ir;
    struct layout *layout;
    LIST_OF(struct exit_jump) jumps;
    /* The code from `offset` on is not placed yet. It comes from the IR from `ref` on. */
    uint32_t offset, ref;
    bool failed;
};

/* The exit taken by a jump that ends at `end`, or -1. */
static int exit_taken(const struct machine_code *code, uint32_t end)
{
    const uint8_t *after = code->start + end;
    uint8_t opcode = after[-JUMP_BYTES];
    if (opcode != JUMP &&
        ((opcode & 0xf0) != BRANCH || end < BRANCH_BYTES || after[-BRANCH_BYTES] != ESCAPE))
        return -1;
    int32_t distance;
    memcpy(&distance, after - sizeof distance, sizeof distance);
    for (uint32_t group = 0; group < code->stub_group_count; group++) {
        uintptr_t within = (uintptr_t)after + (uintptr_t)distance - code->stub_groups[group];
        if (within < STUBS_PER_GROUP * STUB_BYTES && within % STUB_BYTES == 0)
            return (int)(group * STUBS_PER_GROUP + within / STUB_BYTES);
    }
    return -1;
}

static void find_jumps(struct search *search, const struct machine_code *code)
{
    for (uint32_t end = JUMP_BYTES; end <= code->size; end++) {
        int exit = exit_taken(code, end);
        if (exit < 0 || (uint32_t)exit >= search->ir->exits.count)
            continue;
        /* Exits come in order, except for one of its parent's at the head of a side trace. And a
         * comparison of floats is one guard with two jumps in a row. */
        for (; search->jumps.count > 0; search->jumps.count--) {
            struct exit_jump last = search->jumps.items[search->jumps.count - 1];
            if (last.exit < (uint32_t)exit ||
                (last.exit == (uint32_t)exit && end - last.end > BRANCH_BYTES))
                break;
        }
        search->failed |= !LIST_ADD(search->jumps, (struct exit_jump){end, (uint32_t)exit});
    }
}

/* The code up to `end` comes from the IR before `end_ref`, and the rest from `next_ref` on. */
static void place_code(struct search *search, uint32_t end, uint32_t end_ref, uint32_t next_ref)
{
    struct place common = {NO_FRAME, 0};
    for (uint32_t ref = search->ref; ref < end_ref; ref++) {
        struct place place = search->ir->code.items[ref].place;
        if (place.frame != NO_FRAME)
            common = common.frame == NO_FRAME
                         ? place
                         : recording_common_place(search->recording, common, place);
    }
    if (common.frame == NO_FRAME && search->offset == 0)
        common = search->recording->start;
    if (end > search->offset) {
        if (common.frame != NO_FRAME)
            search->failed |=
                !LIST_ADD(search->layout->stretches, (struct stretch){search->offset, common});
        search->offset = end;
    }
    if (next_ref > search->ref)
        search->ref = next_ref;
}

/* Places the code up to the last of `count` jumps, which are all those to one exit. */
static void place_exit(struct search *search, const struct exit_jump *jumps, uint32_t count)
{
    const struct ir *ir = search->ir;
    uint32_t exit = jumps->exit, first = ir->exits.items[exit];
    uint32_t end = exit + 1 < ir->exits.count ? ir->exits.items[exit + 1] : ir->code.count;
    uint32_t guard_count = 0;
    for (uint32_t ref = first; ref < end; ref++)
        guard_count += ir->code.items[ref].is_guard;
    /* Some guards need no jump, and checks of the heap and the stack have no guard. */
    if (guard_count != count) {
        place_code(search, jumps[0].end, end, first);
        place_code(search, jumps[count - 1].end, end, first);
        return;
    }
    for (uint32_t ref = first; ref < end; ref++)
        if (ir->code.items[ref].is_guard)
            place_code(search, jumps++->end, ref + 1, ref + 1);
}

bool layout_find(const struct recording *recording, const struct ir *ir,
                 const struct machine_code *code, struct layout *layout)
{
    struct search search = {.recording = recording, .ir = ir, .layout = layout};
    find_jumps(&search, code);
    const struct exit_jump *jumps = search.jumps.items;
    for (uint32_t first = 0, end = 0; first < search.jumps.count; first = end) {
        while (end < search.jumps.count && jumps[end].exit == jumps[first].exit)
            end++;
        if (ir->loop > search.ref && jumps[first].end > code->loop_offset)
            place_code(&search, code->loop_offset, ir->loop, ir->loop);
        place_exit(&search, jumps + first, end - first);
    }
    place_code(&search, code->size, ir->code.count, ir->code.count);
    free(search.jumps.items);
    return !search.failed && layout->stretches.count > 0;
}
