#include "adapters/luajit/layout.h"

#include "adapters/luajit/recording.h"

#include <string.h>

enum { JUMP = 0xe9, JUMP_BYTES = 5, ESCAPE = 0x0f, BRANCH = 0x80, BRANCH_BYTES = 6 };

struct search {
    const struct recording *recording;
    struct ir *ir;
    struct layout *layout;
    /* The code from `offset` on is not placed yet. It comes from the IR from `ref` on. */
    uint32_t offset, ref;
    uint32_t first_without_offset;
    bool failed;
};

/* Moves to the next bytes that look like a jump with 32 bits of distance. Returns where it goes,
 * or 0 at the end of the code. */
static inline uintptr_t next_jump(const uint8_t *code, uint32_t size, struct exit_jump *jump)
{
    for (uint32_t at = jump->end ? jump->start + 1 : 0; at + JUMP_BYTES <= size; at++) {
        if (code[at] != JUMP && code[at] != ESCAPE)
            continue;
        uint32_t end = at + (code[at] == JUMP ? JUMP_BYTES : BRANCH_BYTES);
        if (code[at] == ESCAPE && ((code[at + 1] & 0xf0) != BRANCH || end > size))
            continue;
        int32_t distance;
        memcpy(&distance, code + end - sizeof distance, sizeof distance);
        *jump = (struct exit_jump){.start = at, .end = end};
        return (uintptr_t)code + end + (uintptr_t)distance;
    }
    return 0;
}

bool layout_next_jump_to(const uint8_t *code, uint32_t size, const void *target,
                         struct exit_jump *jump)
{
    for (uintptr_t found; (found = next_jump(code, size, jump));)
        if (found == (uintptr_t)target)
            return true;
    return false;
}

/* UINT32_MAX if no exit has its stub there. */
static uint32_t exit_at(const struct machine_code *code, uintptr_t address)
{
    for (uint32_t group = 0; group < code->stub_group_count; group++) {
        uintptr_t within = address - code->stub_groups[group];
        if (within < STUBS_PER_GROUP * STUB_BYTES && within % STUB_BYTES == 0)
            return (uint32_t)(group * STUBS_PER_GROUP + within / STUB_BYTES);
    }
    return UINT32_MAX;
}

static void find_jumps(struct search *search, const struct machine_code *code)
{
    struct layout *layout = search->layout;
    struct exit_jump jump = {0};
    for (uintptr_t target; (target = next_jump(code->start, code->size, &jump));) {
        if ((jump.exit = exit_at(code, target)) >= search->ir->exits.count)
            continue;
        /* Exits come in order, except for one of its parent's at the head of a side trace. And a
         * comparison of floats is one guard with two jumps in a row. */
        struct exit_jump guard = jump;
        for (; layout->jumps.count > 0; layout->jumps.count--) {
            struct exit_jump last = layout->jumps.items[layout->jumps.count - 1];
            if (last.exit < jump.exit ||
                (last.exit == jump.exit && jump.end - last.end > BRANCH_BYTES))
                break;
            if (last.exit == jump.exit)
                guard.start = last.start;
        }
        search->failed |= !LIST_ADD(layout->jumps, guard);
    }
}

/* The code up to `end` comes from the IR before `end_ref`, and the rest from `next_ref` on. */
static void place_code(struct search *search, uint32_t end, uint32_t end_ref, uint32_t next_ref)
{
    for (; search->first_without_offset < end_ref; search->first_without_offset++)
        search->ir->code.items[search->first_without_offset].offset = search->offset;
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

/* The code before a guard may come from many places, but its jump is its own. It keeps the
 * outermost function of that code, so as not to split the trace for a few bytes. */
static void place_guard(struct search *search, const struct exit_jump *jump, uint32_t ref)
{
    place_code(search, jump->end, ref + 1, ref + 1);
    struct layout *layout = search->layout;
    struct place own = search->ir->code.items[ref].place;
    const struct stretch *last =
        layout->stretches.count ? &layout->stretches.items[layout->stretches.count - 1] : NULL;
    if (last && last->offset < jump->start && jump->end == search->offset &&
        own.frame != NO_FRAME &&
        recording_outermost_frame(search->recording, own.frame) ==
            recording_outermost_frame(search->recording, last->place.frame))
        search->failed |= !LIST_ADD(layout->stretches, (struct stretch){jump->start, own});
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
            place_guard(search, jumps++, ref);
}

/* The loop's start is known exactly. What follows the last jump has no code. */
static void correct_offsets(struct ir *ir, const struct machine_code *code)
{
    for (uint32_t ref = 1; ref < ir->code.count; ref++) {
        uint32_t *offset = &ir->code.items[ref].offset;
        if (ir->loop && ref >= ir->loop && *offset < code->loop_offset)
            *offset = code->loop_offset;
        if (*offset >= code->size)
            *offset = ir->code.items[ref - 1].offset;
    }
}

bool layout_find(const struct recording *recording, struct ir *ir, const struct machine_code *code,
                 struct layout *layout)
{
    struct search search = {.recording = recording, .ir = ir, .layout = layout};
    find_jumps(&search, code);
    const struct exit_jump *jumps = layout->jumps.items;
    for (uint32_t first = 0, end = 0; first < layout->jumps.count; first = end) {
        while (end < layout->jumps.count && jumps[end].exit == jumps[first].exit)
            end++;
        if (ir->loop > search.ref && jumps[first].end > code->loop_offset)
            place_code(&search, code->loop_offset, ir->loop, ir->loop);
        place_exit(&search, jumps + first, end - first);
    }
    place_code(&search, code->size, ir->code.count, ir->code.count);
    correct_offsets(ir, code);
    return !search.failed && layout->stretches.count > 0;
}

void layout_release(struct layout *layout)
{
    free(layout->stretches.items);
    free(layout->jumps.items);
}
