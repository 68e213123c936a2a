/* What has a time of its own: collections, and the timelines of the latest calls. */
#include "formats/calls/internal.h"

static void emit_gc_record(struct calls_reader *reader, struct gc_record *record)
{
    struct jbi_gc_chunk run;
    calls_load(reader, record->offset, &run, sizeof run);
    if ((run.count | run.duration_ns | run.kept_bytes | run.promoted_bytes | run.freed_bytes) >=
        CALLS_FIGURE_LIMIT) {
        reader->damage.bad_figures += reader->is_last;
        return;
    }
    struct gc_event *told = &record->told;
    if (run.count <= told->count)
        return;
    struct gc_event gain = {
        .thread = told->thread,
        .kind = run.kind <= JB_GC_ASSIST ? (uint32_t)run.kind : 0,
        .count = calls_advance(&told->count, run.count),
        .duration_ns = calls_advance(&told->duration_ns, run.duration_ns),
        .kept_bytes = calls_advance(&told->kept_bytes, run.kept_bytes),
        .promoted_bytes = calls_advance(&told->promoted_bytes, run.promoted_bytes),
        .freed_bytes = calls_advance(&told->freed_bytes, run.freed_bytes),
    };
    gain.longest_ns = gain.count == 1 ? gain.duration_ns : MIN(run.longest_ns, gain.duration_ns);
    EMIT(reader->sink, EVENT_GC, run.start_ns, .gc = gain);
}

/* What a sum gains waits for the end, since a gain of one would pass for a run with a time. */
void calls_emit_gc_runs(struct calls_reader *reader)
{
    for (size_t i = reader->is_last ? 0 : reader->told_gc_count; i < reader->gc_records.count; i++)
        emit_gc_record(reader, &reader->gc_records.items[i]);
    reader->told_gc_count = reader->gc_records.count;
}

static void emit_timeline(struct calls_reader *reader, const struct timeline_ring *ring)
{
    uint64_t count_offset = ring->offset + offsetof(struct jbi_timeline_chunk, count);
    uint64_t count = calls_word(reader, count_offset);
    AUTO(free) struct jbi_timeline_entry *entries = xcalloc(ring->capacity, sizeof *entries);
    calls_load(reader, ring->offset + sizeof(struct jbi_timeline_chunk), entries,
               ring->capacity * sizeof *entries);

    /* Leave out what was overwritten meanwhile, and the one that may be half written. */
    uint64_t later_count = calls_word(reader, count_offset);
    later_count = MAX(count, later_count);
    uint64_t first = later_count >= ring->capacity ? later_count - ring->capacity + 1 : 0;
    uint64_t time_ns = 0;
    for (uint64_t i = first; i < count; i++) {
        struct jbi_timeline_entry entry = entries[i % ring->capacity];
        const struct call_node *node = calls_frame_at(reader, entry.node, ring->tree);
        uint32_t path = node ? node->path : reader->trees.items[ring->tree].root_path;
        calls_advance(&time_ns, calls_time_at(reader, entry.ticks));
        if (path && entry.ticks && time_ns >= reader->since_ns)
            EMIT(reader->sink, EVENT_CALL_MOMENT, time_ns, .innermost_path = path);
    }
}

void calls_emit_timelines(struct calls_reader *reader)
{
    VEC_FOR (ring, reader->timelines)
        if (ring->capacity && reader->ns_per_tick)
            emit_timeline(reader, ring);
}
