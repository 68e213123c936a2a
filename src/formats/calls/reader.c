#include "formats/calls/internal.h"

struct calls_reader *calls_reader_new(struct calls_owner *owner, const char *label)
{
    struct calls_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct calls_reader){owner, owner->sink, xstrdup(label),
                                    .scanned_to = sizeof reader->header};
    return reader;
}

void calls_reader_free(struct calls_reader *reader)
{
    if (!reader)
        return;
    VEC_FOR (thread, reader->threads)
        VEC_FREE(thread->trees);
    VEC_FOR (block, reader->blocks)
        free(block->nodes);
    VEC_FREE(reader->trees);
    VEC_FREE(reader->threads);
    VEC_FREE(reader->blocks);
    VEC_FREE(reader->unfilled_blocks);
    VEC_FREE(reader->gc_records);
    VEC_FREE(reader->timelines);
    u64map_free(&reader->tree_at);
    u64map_free(&reader->thread_numbered);
    u64map_free(&reader->name_chunks);
    u64map_free(&reader->names);
    u64map_free(&reader->aliases);
    u64map_free(&reader->homeless);
    range_map_free(&reader->binaries);
    free(reader->label);
    free(reader);
}

static struct error *emit_gains(struct calls_reader *reader, const uint8_t *data, size_t size)
{
    TRY(calls_load_header(reader, data, size));
    calls_find_nodes(reader);
    calls_emit_counts(reader);
    calls_emit_gc_runs(reader);
    return NULL;
}

struct error *calls_reader_update(struct calls_reader *reader, const uint8_t *data, size_t size)
{
    TRY(emit_gains(reader, data, size));
    calls_emit_threads(reader, 0);
    return NULL;
}

struct definitions_sink {
    struct event_sink sink, *next;
};

static void pass_on_definitions(struct event_sink *sink, const struct event *event)
{
    struct event_sink *next = ((struct definitions_sink *)sink)->next;
    if (event->kind == EVENT_CALL_NAME || event->kind == EVENT_CALL_PATH ||
        event->kind == EVENT_CALL_THREAD || event->kind == EVENT_NOTE)
        next->emit(next, event);
}

struct error *calls_reader_skip(struct calls_reader *reader, const uint8_t *data, size_t size,
                                uint64_t time_ns)
{
    struct definitions_sink filter = {{pass_on_definitions}, reader->sink};
    reader->sink = &filter.sink;
    struct error *error = calls_reader_update(reader, data, size);
    reader->sink = filter.next;
    TRY(error);
    reader->since_ns = time_ns;
    reader->folded_calls = 0;
    calls_skip_times(reader, calls_ticks_at(reader, time_ns));
    VEC_FOR (thread, reader->threads)
        thread->skipped = thread->told;
    return NULL;
}

void calls_reader_calibrate(struct calls_reader *reader, uint64_t ticks, uint64_t time_ns)
{
    reader->calibration = (struct jbi_calls_moment){ticks, time_ns};
}

uint32_t calls_reader_path_at(const struct calls_reader *reader, uint64_t address)
{
    const struct call_node *node = calls_frame_at(reader, address, NO_ID);
    return node ? node->path : 0;
}

/* The last moment at which the file shows the process alive. */
static struct jbi_calls_moment last_sign_of_life(const struct calls_reader *reader)
{
    uint64_t ticks = MAX(reader->latest.ticks, reader->header.paused_at_ticks), time_ns = 0;
    VEC_FOR (tree, reader->trees) {
        struct jbi_tree_chunk written = calls_load_tree(reader, tree);
        calls_advance(&ticks, tree->is_timed ? written.last_ticks : 0);
        calls_advance(&time_ns, MAX(written.start_ns, written.end_ns));
    }
    if (time_ns > calls_time_at(reader, ticks))
        return (struct jbi_calls_moment){calls_ticks_at(reader, time_ns), time_ns};
    return (struct jbi_calls_moment){ticks, calls_time_at(reader, ticks)};
}

struct error *calls_reader_finish(struct calls_reader *reader, const uint8_t *data, size_t size,
                                  enum calls_ending ending, uint64_t end_ns)
{
    reader->is_last = true;
    TRY(emit_gains(reader, data, size));

    bool has_exited = reader->header.has_exited;
    struct jbi_calls_moment end = {calls_ticks_at(reader, end_ns), end_ns};
    if (has_exited && reader->ns_per_tick && (!end_ns || reader->latest.time_ns < end_ns))
        end = reader->latest;
    else if (!end_ns)
        end = last_sign_of_life(reader);
    reader->end_ns = end.time_ns;

    calls_credit_open_calls(reader, end.ticks);
    calls_emit_folded_totals(reader);
    calls_emit_threads(reader, has_exited || ending == CALLS_END_PROCESS ? end.time_ns : 0);
    calls_emit_timelines(reader);
    calls_emit_notes(reader, ending);
    return NULL;
}
