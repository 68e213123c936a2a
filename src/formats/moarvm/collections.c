/* The tables `gcs` and `deallocations`. */
#include "base/sort.h"
#include "formats/moarvm/reader.h"

#include <jitbeacon/calls.h>

void moar_read_gc(struct reader *r, const struct moar_gc *row)
{
    struct collection collection = {
        .sequence = (uint64_t)row->sequence_num.number,
        .start_ns = START_NS + ns_of(row->start_time),
        .is_full = count_of(row->full),
        .is_responsible = count_of(row->responsible),
        .facts = {.thread = moar_thread_with_id(r, row->thread_id),
                  .kind = JB_GC_ASSIST,
                  .count = 1,
                  .duration_ns = ns_of(row->time),
                  .longest_ns = ns_of(row->time),
                  .kept_bytes = count_of(row->retained_bytes),
                  .promoted_bytes = count_of(row->promoted_bytes),
                  .freed_bytes = count_of(row->cleared_bytes),
                  .old_root_count = count_of(row->gen2_roots)},
    };
    if (row->sequence_num.number == SQL_NULL)
        collection.sequence += r->collections.count;
    r->threads.items[collection.facts.thread].gc_ns += collection.facts.duration_ns;
    VEC_PUSH(r->collections, collection);
}

static bool leads(const struct collection *a, const struct collection *b)
{
    return a->is_responsible != b->is_responsible ? a->is_responsible : a->start_ns < b->start_ns;
}

/* A run has a row for each thread that took part. One stands for the run and the others assist. The
 * thread that was responsible may be one that MoarVM does not list. */
void moar_emit_collections(struct reader *r)
{
    VEC_SORT_BY(r->collections, .sequence);
    struct collection *rows = r->collections.items;
    for (size_t first = 0, next = 0; first < r->collections.count; first = next) {
        struct collection *leader = &rows[first];
        for (; next < r->collections.count && rows[next].sequence == leader->sequence; next++)
            leader = leads(&rows[next], leader) ? &rows[next] : leader;
        leader->facts.kind = leader->is_full ? JB_GC_MAJOR : JB_GC_MINOR;
    }
    VEC_FOR (row, r->collections)
        EMIT(r->sink, EVENT_GC, row->start_ns, .gc = row->facts);
}

/* They are summed over the runs, and wait there for `types`. */
void moar_read_deallocation(struct reader *r, const struct moar_deallocation *row)
{
    uint64_t *type = u64map_slot(&r->deallocated_types_by_id, (uint64_t)row->type_id.number);
    if (!*type) {
        VEC_PUSH(r->deallocated_types, row->type_id.number);
        *type = r->deallocated_types.count;
    }
    struct deallocations_event empty = {.thread = moar_thread_with_id(r, row->gc_thread_id),
                                        .type = (uint32_t)*type - 1};
    uint64_t *known = u64map_slot(&r->deallocations_by_key, key_of_pair(empty.thread, empty.type));
    if (!*known) {
        VEC_PUSH(r->deallocations, empty);
        *known = r->deallocations.count;
    }
    uint64_t *counts = r->deallocations.items[*known - 1].counts;
    counts[JB_AGE_FRESH] += count_of(row->nursery_fresh);
    counts[JB_AGE_SURVIVOR] += count_of(row->nursery_seen);
    counts[JB_AGE_OLD] += count_of(row->gen2);
}

void moar_emit_deallocations(struct reader *r)
{
    VEC_FOR (sum, r->deallocations) {
        sum->type =
            (uint32_t)moar_look_up(r, CALL_NAME_TYPE, r->deallocated_types.items[sum->type]);
        EMIT(r->sink, EVENT_DEALLOCATIONS, 0, .deallocations = *sum);
    }
}
