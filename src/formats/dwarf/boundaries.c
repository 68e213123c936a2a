#include "formats/dwarf/boundaries.h"

#include "formats/dwarf/rows.h"

/* The ranges that have started, as a heap with the highest rank first. */
struct open_ranges {
    struct ranked_range *items;
    size_t count;
};

static void open_range(struct open_ranges *open, struct ranked_range range)
{
    size_t at = open->count++;
    for (; at && open->items[(at - 1) / 2].rank < range.rank; at = (at - 1) / 2)
        open->items[at] = open->items[(at - 1) / 2];
    open->items[at] = range;
}

static void close_highest(struct open_ranges *open)
{
    struct ranked_range last = open->items[--open->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < open->count; at = child) {
        child += child + 1 < open->count && open->items[child + 1].rank > open->items[child].rank;
        if (open->items[child].rank <= last.rank)
            break;
        open->items[at] = open->items[child];
    }
    open->items[at] = last;
}

/* A radix sort on the bytes in which the starts differ, since qsort would take a third of the time
 * of reading a unit. `spare` has room for as many ranges. */
static void sort_by_start(struct ranked_range *ranges, struct ranked_range *spare, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= ranges[i].start ^ ranges[0].start;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        size_t places[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            places[(uint8_t)(ranges[i].start >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            places[byte] += places[byte - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[(uint8_t)(ranges[i].start >> shift)]++] = ranges[i];
        memcpy(ranges, spare, count * sizeof *ranges);
    }
}

void boundaries_make(struct jbi_buffer *ranges, struct jbi_buffer *boundaries)
{
    struct ranked_range *sorted = ROWS(*ranges, struct ranked_range);
    size_t count = ROW_COUNT(*ranges, *sorted);
    struct open_ranges open = {.items = calloc(count + 1, sizeof *sorted)};
    boundaries->size = 0;
    boundaries->failed |= ranges->failed || !open.items;
    if (!open.items)
        return;
    sort_by_start(sorted, open.items, count);
    for (size_t next = 0; next < count || open.count;) {
        bool one_starts = next < count && (!open.count || sorted[next].start <= open.items->end);
        uint64_t at = one_starts ? sorted[next].start : open.items->end;
        while (next < count && sorted[next].start == at)
            open_range(&open, sorted[next++]);
        while (open.count && open.items->end <= at)
            close_highest(&open);
        ROW_PUSH(*boundaries, struct boundary, at, open.count ? open.items->rank : 0);
    }
    free(open.items);
    rows_shrink(boundaries);
}

uint32_t boundaries_rank_at(const struct jbi_buffer *boundaries, uint64_t address)
{
    const struct boundary *found = rows_last_up_to(boundaries, sizeof *found, address);
    return found ? found->rank : 0;
}
