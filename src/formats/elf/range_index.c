#include "formats/elf/range_index.h"

#include "base/sort.h"

/* The nearest range at or before `range` that ends after `position`, or NULL. Raises `*last_end` to
 * the latest end that it passes. */
static const struct indexed_range *nearest_ending_after(const struct indexed_range *range,
                                                        uint32_t position, uint32_t *last_end)
{
    for (; range->end <= position; range -= range->outlasted_by) {
        *last_end = MAX(*last_end, range->end);
        if (!range->outlasted_by)
            return NULL;
    }
    return range;
}

void range_index_build(struct range_index *index)
{
    if (index->ranges.count == 0)
        return;
    VEC_SORT_BY(index->ranges, .start);
    index->ranges.items[0].outlasted_by = 0;
    for (size_t i = 1; i < index->ranges.count; i++) {
        struct indexed_range *range = &index->ranges.items[i];
        uint32_t ignored = 0;
        const struct indexed_range *outer = nearest_ending_after(range - 1, range->end, &ignored);
        range->outlasted_by = outer ? (uint32_t)(range - outer) : 0;
    }
}

struct range_match range_index_find(const struct range_index *index, uint32_t position)
{
    const struct indexed_range *ranges = index->ranges.items;
    size_t started = COUNT_UP_TO(ranges, index->ranges.count, .start, position);
    struct range_match match = {.same_until = started < index->ranges.count ? ranges[started].start
                                                                            : UINT32_MAX};
    if (started == 0)
        return match;

    const struct indexed_range *last = &ranges[started - 1];
    const struct indexed_range *holder = nearest_ending_after(last, position, &match.same_from);
    if (holder)
        last = holder;
    for (size_t i = (size_t)(last - ranges) + 1; i-- > 0 && ranges[i].start == last->start;) {
        match.first = &ranges[i];
        match.count++;
        uint32_t end = ranges[i].end;
        if (end <= position)
            match.same_from = MAX(match.same_from, end);
        else if (!match.end || end < match.end)
            match.end = end;
    }
    match.same_from = MAX(match.same_from, last->start);
    if (match.end)
        match.same_until = MIN(match.same_until, match.end);
    return match;
}
