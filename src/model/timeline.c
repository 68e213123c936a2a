#include "model/timeline.h"

#include "base/sort.h"

enum { MAX_COVER = 2 * 34 }; /* Two nodes on each level of the tallest possible tree. */

/* The fewest nodes whose leaves are exactly a range. */
struct cover {
    size_t nodes[MAX_COVER], count;
    size_t first_leaf, last_leaf;
};

void timeline_add(struct timeline *timeline, struct timeline_entry entry)
{
    if (entry.start < entry.end)
        VEC_PUSH(timeline->entries, entry);
}

/* How many points lie at or below the address. */
static size_t points_up_to(const struct timeline *timeline, uint64_t address)
{
    return COUNT_UP_TO(timeline->points.items, timeline->points.count, , address);
}

/* Code is mostly laid out in sequence, so try the point after the last one found. */
static size_t index_of_point(const struct timeline *timeline, uint64_t point, size_t *last)
{
    for (size_t at = *last; at < MIN(*last + 2, timeline->points.count); at++)
        if (timeline->points.items[at] == point)
            return *last = at;
    return *last = points_up_to(timeline, point) - 1;
}

static void cover_entry(const struct timeline *timeline, size_t entry, size_t *last_point,
                        struct cover *cover)
{
    const struct timeline_entry *range = &timeline->entries.items[entry];
    size_t low = timeline->leaf_count + index_of_point(timeline, range->start, last_point);
    size_t high = timeline->leaf_count + index_of_point(timeline, range->end, last_point);
    cover->first_leaf = low;
    cover->last_leaf = high - 1;
    for (cover->count = 0; low < high; low /= 2, high /= 2) {
        if (low % 2)
            cover->nodes[cover->count++] = low++;
        if (high % 2)
            cover->nodes[cover->count++] = --high;
    }
}

static void collect_points(struct timeline *timeline)
{
    VEC_RESERVE(timeline->points, 2 * timeline->entries.count);
    VEC_FOR (entry, timeline->entries) {
        VEC_PUSH(timeline->points, entry->start);
        VEC_PUSH(timeline->points, entry->end);
    }
    VEC_SORT_BY(timeline->points, );
    size_t distinct = 0;
    VEC_FOR (point, timeline->points)
        if (!distinct || *point != timeline->points.items[distinct - 1])
            timeline->points.items[distinct++] = *point;
    timeline->points.count = distinct;
}

void timeline_seal(struct timeline *timeline)
{
    if (!timeline->entries.count)
        return;
    VEC_SORT_BY(timeline->entries, .time_ns);
    collect_points(timeline);
    for (timeline->leaf_count = 1; timeline->leaf_count < timeline->points.count;)
        timeline->leaf_count *= 2;

    size_t node_count = 2 * timeline->leaf_count, last_point = 0;
    uint32_t *starts = timeline->list_starts = xcalloc(node_count + 2, sizeof *starts);
    struct cover cover;
    for (size_t entry = 0; entry < timeline->entries.count; entry++) {
        cover_entry(timeline, entry, &last_point, &cover);
        for (size_t i = 0; i < cover.count; i++)
            starts[cover.nodes[i] + 2]++;
    }
    for (size_t node = 1; node < node_count + 2; node++)
        starts[node] += starts[node - 1];
    /* Filling a list moves its start, kept one place up, to the start of the next. */
    timeline->lists = xcalloc(starts[node_count + 1], sizeof *timeline->lists);
    for (size_t entry = 0; entry < timeline->entries.count; entry++) {
        cover_entry(timeline, entry, &last_point, &cover);
        for (size_t i = 0; i < cover.count; i++)
            timeline->lists[starts[cover.nodes[i] + 1]++] = (uint32_t)entry;
    }
    timeline->first_used_node = 1;
    while (timeline->first_used_node < node_count && !starts[timeline->first_used_node + 1])
        timeline->first_used_node++;
}

void timeline_free(struct timeline *timeline)
{
    VEC_FREE(timeline->entries);
    VEC_FREE(timeline->points);
    free(timeline->list_starts);
    free(timeline->lists);
}

struct timeline_neighbours timeline_find(const struct timeline *timeline, uint64_t address,
                                         uint64_t time_ns)
{
    struct timeline_neighbours found = {0};
    size_t points = points_up_to(timeline, address);
    if (points == 0 || points == timeline->points.count)
        return found;
    const struct timeline_entry *entries = timeline->entries.items;
    for (size_t node = timeline->leaf_count + points - 1; node >= timeline->first_used_node;
         node /= 2) {
        const uint32_t *list = timeline->lists + timeline->list_starts[node];
        size_t length = timeline->list_starts[node + 1] - timeline->list_starts[node];
        size_t earlier = COUNT_WHILE(i, length, entries[list[i]].time_ns <= time_ns);
        if (earlier && (!found.current || &entries[list[earlier - 1]] > found.current))
            found.current = &entries[list[earlier - 1]];
        if (earlier < length && (!found.next || &entries[list[earlier]] < found.next))
            found.next = &entries[list[earlier]];
    }
    return found;
}

uint32_t *timeline_successors(const struct timeline *timeline)
{
    /* Of the entries seen so far, going back in time: the earliest that covers all of a node, and
     * the earliest that covers any of it. */
    struct earliest {
        uint32_t all, any;
    };
    size_t nodes_size = 2 * timeline->leaf_count * sizeof(struct earliest), last_point = 0;
    AUTO(free) struct earliest *nodes = memset(xmalloc(nodes_size), 0xff, nodes_size);
    uint32_t *successors = xcalloc(timeline->entries.count, sizeof *successors);
    struct cover cover;
    for (uint32_t entry = (uint32_t)timeline->entries.count; entry-- > 0;) {
        cover_entry(timeline, entry, &last_point, &cover);
        uint32_t first = UINT32_MAX;
        for (size_t i = 0; i < cover.count; i++)
            first = MIN(first, nodes[cover.nodes[i]].any);
        for (size_t low = cover.first_leaf, high = cover.last_leaf; low; low /= 2, high /= 2) {
            first = MIN(first, MIN(nodes[low].all, nodes[high].all));
            nodes[low].any = nodes[high].any = entry;
        }
        for (size_t i = 0; i < cover.count; i++)
            nodes[cover.nodes[i]] = (struct earliest){entry, entry};
        successors[entry] = first;
    }
    return successors;
}
