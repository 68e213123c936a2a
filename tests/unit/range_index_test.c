#include "formats/elf/range_index.h"
#include "unit.h"

/* The range that starts last and then ends first, as start and end in one number; 0 for none. */
static uint64_t innermost_by_scan(const struct range_index *index, uint32_t position)
{
    const struct indexed_range *best = NULL;
    VEC_FOR (range, index->ranges) {
        if (range->start <= position && position < range->end &&
            (!best || range->start > best->start ||
             (range->start == best->start && range->end < best->end)))
            best = range;
    }
    return best ? (uint64_t)best->start << 32 | best->end : 0;
}

TEST(matches_agree_with_a_scan_over_their_whole_range)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        uint32_t step = 1U << random_below(&seed, 25);
        struct range_index index = {0};
        for (uint64_t n = random_below(&seed, 30); n > 0; n--) {
            uint32_t start = step * random_below(&seed, 60);
            uint32_t end = start + step * random_below(&seed, 1 + random_below(&seed, 40));
            VEC_PUSH(index.ranges, {.start = start, .end = end});
        }
        range_index_build(&index);
        for (uint32_t position = 0; position < 100 * step; position += step) {
            struct range_match match = range_index_find(&index, position);
            uint64_t found = match.end ? (uint64_t)match.first->start << 32 | match.end : 0;
            assert_in_range(position, match.same_from, match.same_until - 1);
            for (uint32_t at = match.same_from; at < MIN(match.same_until, 100 * step); at += step)
                assert_int_equal(innermost_by_scan(&index, at), found);
        }
        VEC_FREE(index.ranges);
    }
}

TEST_MAIN(cmocka_unit_test(matches_agree_with_a_scan_over_their_whole_range))
