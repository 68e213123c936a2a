#include "lib/crash/outline.h"

enum {
    MAX_PERIOD = 32,
    LEAST_FOLDED_FRAMES = 16, /* Short recursion reads better in full. */
    INNER_ROWS = 128,
    DROPPED_AT_ONCE = 64,
};

static bool are_same_frames(const struct jbi_outline_row *a, const struct jbi_outline_row *b,
                            uint32_t count)
{
    for (uint32_t i = count; i-- > 0;)
        if (a[i].period || b[i].period || a[i].stop.address != b[i].stop.address ||
            a[i].stop.flags != b[i].stop.flags)
            return false;
    return true;
}

static bool fold(struct jbi_outline *outline, uint32_t period)
{
    struct jbi_outline_row *end = outline->rows + outline->row_count;
    if (outline->row_count > 2 * period) {
        struct jbi_outline_row *folded = end - period - 1;
        if (folded->period == period && are_same_frames(folded - period, folded + 1, period)) {
            folded->repeats++;
            outline->row_count -= period;
            return true;
        }
    }
    uint32_t repeats = (LEAST_FOLDED_FRAMES + period - 1) / period, count = repeats * period;
    if (outline->row_count < count + period ||
        !are_same_frames(end - count - period, end - count, count))
        return false;
    (end - count)->period = period;
    (end - count)->repeats = repeats;
    outline->row_count -= count - 1;
    return true;
}

void jbi_outline_add(struct jbi_outline *outline, struct jbi_stop stop)
{
    if (outline->row_count == JBI_OUTLINE_ROWS) {
        /* A fold goes with the rows that it repeats. */
        uint32_t kept = INNER_ROWS + DROPPED_AT_ONCE;
        for (uint32_t i = kept, end = kept + MAX_PERIOD; i < end; i++)
            if (i - outline->rows[i].period < kept)
                kept = i + 1;
        memmove(outline->rows + INNER_ROWS, outline->rows + kept,
                (JBI_OUTLINE_ROWS - kept) * sizeof *outline->rows);
        outline->row_count -= kept - INNER_ROWS;
    }
    outline->rows[outline->row_count++] =
        (struct jbi_outline_row){stop, .number = outline->frame_count++};
    for (uint32_t period = 1; period <= MAX_PERIOD && !fold(outline, period); period++)
        continue;
}
