#include "model/live/call_ledger.h"

#include "base/vec.h"
#include "model/live/kept_event.h"

/* Each kind of row starts with its process. */
struct name_row {
    uint32_t process;
    struct kept_event *kept;
};

struct path_row {
    uint32_t process;
    struct call_path_event path;
};

struct thread_row {
    uint32_t process;
    struct call_thread_event facts;
};

static void free_name(void *row)
{
    shared_release(&((struct name_row *)row)->kept->shared);
    free(row);
}

static void put(struct u64map *rows, uint32_t id, const void *row, size_t size,
                void (*free_row)(void *))
{
    uint64_t *slot = u64map_slot(rows, id);
    if (*slot)
        free_row((void *)*slot);
    *slot = (uintptr_t)xmemdup(row, size);
}

void call_ledger_add(struct call_ledger *ledger, uint32_t process, const struct event *event)
{
    if (event->kind == EVENT_CALL_NAME)
        put(&ledger->names, event->call_name.id, &(struct name_row){process, event_keep(event)},
            sizeof(struct name_row), free_name);
    else if (event->kind == EVENT_CALL_PATH)
        put(&ledger->paths, event->call_path.id, &(struct path_row){process, event->call_path},
            sizeof(struct path_row), free);
    else
        put(&ledger->threads, event->call_thread.thread,
            &(struct thread_row){process, event->call_thread}, sizeof(struct thread_row), free);
}

static void forget_rows(struct u64map *rows, uint32_t process, void (*free_row)(void *))
{
    struct u64map kept = {0};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(rows, &at));) {
        if (process == NO_ID || *(const uint32_t *)entry->value == process)
            free_row((void *)entry->value);
        else
            *u64map_slot(&kept, entry->key) = entry->value;
    }
    u64map_free(rows);
    *rows = kept;
}

void call_ledger_forget(struct call_ledger *ledger, uint32_t process)
{
    forget_rows(&ledger->names, process, free_name);
    forget_rows(&ledger->paths, process, free);
    forget_rows(&ledger->threads, process, free);
}

struct call_excerpt call_excerpt_of(const struct call_ledger *ledger, struct event_sink *sink,
                                    uint64_t from_ns,
                                    void (*introduce_thread)(struct call_excerpt *, uint32_t))
{
    struct call_excerpt excerpt = {ledger, sink, .from_ns = from_ns,
                                   .introduce_thread = introduce_thread};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&ledger->threads, &at));)
        put(&excerpt.at_start.threads, (uint32_t)entry->key, (void *)entry->value,
            sizeof(struct thread_row), free);
    return excerpt;
}

void call_excerpt_free(struct call_excerpt *excerpt)
{
    call_ledger_forget(&excerpt->at_start, NO_ID);
    u64map_free(&excerpt->told_names);
    u64map_free(&excerpt->told_paths);
    u64map_free(&excerpt->told_threads);
}

static void tell_name(struct call_excerpt *excerpt, uint32_t id)
{
    const struct name_row *row = u64map_get_pointer(&excerpt->ledger->names, id);
    if (row && !(*u64map_slot(&excerpt->told_names, id))++)
        excerpt->sink->emit(excerpt->sink, &row->kept->event);
}

/* With its callers, outermost first. Returns its thread, or NO_ID if it needed no telling. */
static uint32_t tell_path_alone(struct call_excerpt *excerpt, uint32_t id)
{
    AUTO(vec) VEC(const struct call_path_event *) line = {0};
    for (const struct path_row *row; (row = u64map_get_pointer(&excerpt->ledger->paths, id)) &&
                                     !(*u64map_slot(&excerpt->told_paths, id))++;
         id = row->path.parent)
        VEC_PUSH(line, &row->path);
    uint32_t thread = NO_ID;
    while (line.count) {
        const struct call_path_event *path = line.items[--line.count];
        thread = path->thread;
        excerpt->introduce_thread(excerpt, thread);
        tell_name(excerpt, path->name);
        EMIT(excerpt->sink, EVENT_CALL_PATH, 0, .call_path = *path);
    }
    return thread;
}

/* Its figures count from the excerpt's start. Returns the path that started it. */
static uint32_t emit_facts(struct call_excerpt *excerpt, uint32_t thread)
{
    const struct thread_row *row = u64map_get_pointer(&excerpt->ledger->threads, thread);
    if (!row)
        return 0;
    struct call_thread_event facts = row->facts;
    const struct thread_row *before = u64map_get_pointer(&excerpt->at_start.threads, thread);
    if (before) {
        facts.start_ns = MAX(facts.start_ns, excerpt->from_ns);
        facts.end_ns = facts.end_ns ? MAX(facts.end_ns, facts.start_ns) : 0;
        facts.skipped_leaves -= MIN(facts.skipped_leaves, before->facts.skipped_leaves);
        facts.stale_leaves -= MIN(facts.stale_leaves, before->facts.stale_leaves);
        facts.folded_recursions -= MIN(facts.folded_recursions, before->facts.folded_recursions);
        facts.lost_calls -= MIN(facts.lost_calls, before->facts.lost_calls);
    }
    EMIT(excerpt->sink, EVENT_CALL_THREAD, 0, .call_thread = facts);
    return facts.origin;
}

/* And the threads that started it. */
static void tell_thread(struct call_excerpt *excerpt, uint32_t id)
{
    while (id != NO_ID && !(*u64map_slot(&excerpt->told_threads, id))++) {
        excerpt->introduce_thread(excerpt, id);
        id = tell_path_alone(excerpt, emit_facts(excerpt, id));
    }
}

static void tell_path(struct call_excerpt *excerpt, uint32_t id)
{
    tell_thread(excerpt, tell_path_alone(excerpt, id));
}

bool call_excerpt_take(struct call_excerpt *excerpt, const struct event *event)
{
    switch (event->kind) {
    case EVENT_CALL_NAME:
        if (!u64map_get(&excerpt->told_names, event->call_name.id))
            return true;
        break;
    case EVENT_CALL_PATH:
        return true;
    case EVENT_CALL_THREAD:
        if (u64map_get(&excerpt->told_threads, event->call_thread.thread))
            tell_path(excerpt, emit_facts(excerpt, event->call_thread.thread));
        return true;
    case EVENT_CALL_COUNTS:
        tell_path(excerpt, event->call_counts.path);
        break;
    case EVENT_CALL_MOMENT:
        if (event->time_ns < excerpt->from_ns)
            return true;
        tell_path(excerpt, event->innermost_path);
        break;
    case EVENT_FOLDED_TOTAL:
        tell_thread(excerpt, event->folded_total.thread);
        tell_name(excerpt, event->folded_total.name);
        break;
    case EVENT_ALLOCATIONS:
        tell_path(excerpt, event->allocations.path);
        tell_name(excerpt, event->allocations.type);
        break;
    case EVENT_DEALLOCATIONS:
        tell_thread(excerpt, event->deallocations.thread);
        tell_name(excerpt, event->deallocations.type);
        break;
    case EVENT_GC:
        tell_thread(excerpt, event->gc.thread);
        break;
    default:
        return false;
    }
    excerpt->sink->emit(excerpt->sink, event);
    return true;
}
