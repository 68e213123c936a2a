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
    VEC_FREE(reader->untimed_trees);
    VEC_FREE(reader->positions);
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

size_t calls_reader_positions(struct calls_reader *reader, const uint8_t *data, size_t size,
                              const struct calls_position **positions)
{
    *positions = NULL;
    AUTO(error_free) struct error *error = calls_load_header(reader, data, size);
    if (error || reader->header.paused_at_ticks || reader->header.has_exited)
        return 0;
    calls_scan_chunks(reader);
    reader->positions.count = 0;
    bool has_looked = false;
    for (size_t i = 0; i < reader->untimed_trees.count; i++) {
        uint32_t index = reader->untimed_trees.items[i];
        struct jbi_tree_chunk tree = calls_load_tree(reader, &reader->trees.items[index]);
        if (!tree.current)
            continue;
        const struct call_node *node = calls_frame_at(reader, tree.current, index);
        if (!node && !has_looked) {
            has_looked = true;
            calls_find_nodes(reader);
            node = calls_frame_at(reader, tree.current, index);
        }
        uint32_t thread = reader->threads.items[reader->trees.items[index].thread].id;
        if (node)
            VEC_PUSH(reader->positions, (struct calls_position){tree.tid, thread, node->path});
    }
    *positions = reader->positions.items;
    return reader->positions.count;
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
