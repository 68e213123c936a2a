/* Makes one thread of the trees that have the same number. */
#include "formats/calls/internal.h"

struct jbi_tree_chunk calls_load_tree(const struct calls_reader *reader,
                                      const struct call_tree *tree)
{
    struct jbi_tree_chunk written;
    calls_load(reader, tree->offset, &written, sizeof written);
    return written;
}

static uint32_t announce(struct calls_reader *reader, struct tree_thread *thread,
                         const struct jbi_tree_chunk *tree)
{
    memcpy(thread->name, tree->name, sizeof tree->name);
    struct calls_thread facts = {tree->tid, tree->thread, tree->sharer_count, tree->start_ns,
                                 thread->name};
    return reader->owner->announce_thread(reader->owner, &facts, thread->id);
}

void calls_add_tree(struct calls_reader *reader, uint64_t offset)
{
    struct call_tree tree = {.offset = offset};
    struct jbi_tree_chunk written = calls_load_tree(reader, &tree);
    uint64_t *place = u64map_slot(&reader->thread_numbered, written.thread);
    if (!*place) {
        struct tree_thread thread = {.id = NO_ID, .told.thread = NO_ID};
        thread.id = announce(reader, &thread, &written);
        VEC_PUSH(reader->threads, thread);
        *place = reader->threads.count;
    }
    uint32_t index = (uint32_t)reader->trees.count;
    tree.thread = (uint32_t)*place - 1;
    tree.is_timed = written.mode & JBI_SWITCH_TIMED;
    VEC_PUSH(reader->trees, tree);
    VEC_PUSH(reader->threads.items[tree.thread].trees, index);
    *u64map_slot(&reader->tree_at, offset) = index + 1;
}

static void add_figure(struct calls_reader *reader, uint64_t *sum, uint64_t figure)
{
    if (figure < CALLS_FIGURE_LIMIT)
        *sum += figure;
    else
        reader->damage.bad_figures += reader->is_last;
}

static void add_facts(struct calls_reader *reader, const struct jbi_tree_chunk *tree,
                      struct call_thread_event *facts)
{
    const struct call_node *origin = calls_frame_at(reader, tree->origin, NO_ID);
    if (origin)
        facts->origin = origin->path;
    facts->sharer_count = MAX(facts->sharer_count, tree->sharer_count);
    facts->start_ns = MIN(facts->start_ns, tree->start_ns);
    facts->end_ns = MAX(facts->end_ns, tree->end_ns);
    add_figure(reader, &facts->skipped_leaves, tree->skipped_leaves);
    add_figure(reader, &facts->stale_leaves, tree->stale_leaves);
    add_figure(reader, &facts->folded_recursions, tree->folded_recursions);
    add_figure(reader, &facts->lost_calls, tree->lost_calls);
}

static void emit_thread(struct calls_reader *reader, struct tree_thread *thread,
                        uint64_t process_end_ns)
{
    struct call_thread_event facts = {.thread = thread->id, .start_ns = UINT64_MAX};
    struct jbi_tree_chunk written = {0};
    bool is_running = false, is_timed = false, is_sampled = false;
    VEC_FOR (index, thread->trees) {
        const struct call_tree *tree = &reader->trees.items[*index];
        written = calls_load_tree(reader, tree);
        add_facts(reader, &written, &facts);
        is_running |= written.current != 0;
        is_timed |= tree->is_timed && reader->ns_per_tick;
        is_sampled |= !tree->is_timed && reader->owner->samples_time;
    }
    facts.skipped_leaves -= MIN(facts.skipped_leaves, thread->skipped.skipped_leaves);
    facts.stale_leaves -= MIN(facts.stale_leaves, thread->skipped.stale_leaves);
    facts.folded_recursions -= MIN(facts.folded_recursions, thread->skipped.folded_recursions);
    facts.lost_calls -= MIN(facts.lost_calls, thread->skipped.lost_calls);
    if (strncmp(thread->name, written.name, sizeof written.name) != 0)
        announce(reader, thread, &written);
    if (is_running || !facts.end_ns)
        facts.end_ns = process_end_ns;
    if (facts.end_ns)
        facts.end_ns = MAX(facts.end_ns, facts.start_ns);
    if (is_sampled || is_timed)
        facts.timing = is_sampled ? TIMING_SAMPLED : TIMING_EXACT;
    if (memcmp(&facts, &thread->told, sizeof facts) != 0)
        EMIT(reader->sink, EVENT_CALL_THREAD, 0, .call_thread = facts);
    thread->told = facts;
}

void calls_emit_threads(struct calls_reader *reader, uint64_t process_end_ns)
{
    VEC_FOR (thread, reader->threads)
        emit_thread(reader, thread, process_end_ns);
}
