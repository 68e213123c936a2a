/* A file is passed over three times: for the small tables, for `calls` and for `allocations`. So
 * the tables may come in any order, and only 8 bytes are kept for each call. */
#include "formats/moarvm/events.h"

#include "formats/moarvm/reader.h"

#include <inttypes.h>

/* ---- Names ---- */

static uint32_t add_name(struct reader *r, enum call_name_kind kind, const char *name,
                         const char *file, uint32_t line)
{
    EMIT(r->sink, EVENT_CALL_NAME, 0,
         .call_name = {.id = ++r->name_count,
                       .kind = kind,
                       .line = line,
                       .name = name,
                       .file = file,
                       .library = "MoarVM"});
    return r->name_count;
}

static void read_routine(struct reader *r, const struct moar_routine *row)
{
    uint64_t *known = u64map_slot(&r->routines, (uint64_t)row->id.number);
    if (*known) {
        r->repeated_count++;
        return;
    }
    sql_decode_text(row->name.source, &r->name);
    sql_decode_text(row->file.source, &r->file);
    *known = add_name(r, CALL_NAME_FUNCTION, r->name.count ? r->name.items : ANONYMOUS_FUNCTION,
                      r->file.items, (uint32_t)MIN(count_of(row->line), UINT32_MAX));
}

/* `info` is a call of json_object(), or in a dump its result. The number may be quoted. */
static uint32_t object_size_in(struct span info)
{
    static const char key[] = "managed_size";
    struct sql sql = sql_over(info);
    const char *found;
    while ((found = memmem(sql.at, (size_t)(sql.end - sql.at), key, sizeof key - 1))) {
        sql.at = found + sizeof key - 1;
        if (!(sql_take(&sql, '\'') && sql_take(&sql, ',')) &&
            !(sql_take(&sql, '"') && sql_take(&sql, ':')))
            continue;
        struct span digits = sql_take_name(&sql);
        /* The row's ')' at the latest stops the conversion. */
        if (digits.length && *digits.text <= '9')
            return (uint32_t)strtoul(digits.text, NULL, 10);
    }
    return 0;
}

static void read_type(struct reader *r, const struct moar_type *row)
{
    uint64_t *known = u64map_slot(&r->types, (uint64_t)row->id.number);
    if (*known) {
        r->repeated_count++;
        return;
    }
    sql_decode_text(row->name.source, &r->name);
    const char *name = r->name.count ? r->name.items : ANONYMOUS_FUNCTION;
    *known = key_of_pair(object_size_in(row->extra_info.source),
                         add_name(r, CALL_NAME_TYPE, name, "", 0));
}

/* The entry of a routine or a type. One that its table lacks is named by its id. */
uint64_t moar_look_up(struct reader *r, enum call_name_kind kind, int64_t id)
{
    bool is_type = kind == CALL_NAME_TYPE;
    uint64_t *known = u64map_slot(is_type ? &r->types : &r->routines, (uint64_t)id);
    if (!*known) {
        AUTO(free) char *name = xformat("[%s %" PRId64 "]", is_type ? "type" : "routine", id);
        *known = add_name(r, kind, name, "", 0);
        r->unnamed_count++;
    }
    return *known;
}

/* ---- Threads ---- */

struct place moar_add_path(struct reader *r, struct place parent, uint32_t name)
{
    EMIT(r->sink, EVENT_CALL_PATH, 0,
         .call_path = {++r->path_count, parent.path, name, parent.thread});
    return (struct place){r->path_count, parent.thread};
}

static uint32_t add_thread(struct reader *r, int64_t id)
{
    uint32_t index = (uint32_t)r->threads.count;
    EMIT(r->sink, EVENT_THREAD, 0,
         .thread = {.id = index,
                    .tid = id > 0 && id <= INT32_MAX ? (uint32_t)id : 0,
                    .name = id == MAIN_THREAD_ID ? "main" : "thread"});
    struct thread thread = {.id = id, .facts = {.thread = index, .timing = TIMING_EXACT}};
    thread.root_path = moar_add_path(r, (struct place){0, index}, 0).path;
    VEC_PUSH(r->threads, thread);
    return index;
}

uint32_t moar_thread_with_id(struct reader *r, struct sql_value id)
{
    /* Old versions name no threads. */
    int64_t number = id.number == SQL_NULL ? MAIN_THREAD_ID : id.number;
    uint64_t *known = u64map_slot(&r->threads_by_id, (uint64_t)number);
    if (!*known)
        *known = add_thread(r, number) + 1;
    return (uint32_t)*known - 1;
}

struct place moar_root_of(const struct reader *r, uint32_t thread)
{
    return (struct place){r->threads.items[thread].root_path, thread};
}

static void read_profile(struct reader *r, const struct moar_profile *row)
{
    uint32_t index = moar_thread_with_id(r, row->thread_id);
    struct thread *thread = &r->threads.items[index];
    thread->has_profile_row = true;
    thread->parent_id = row->parent_thread_id.number;
    thread->facts.start_ns = START_NS + ns_of(row->first_entry_time);
    if (ns_of(row->total_time))
        thread->facts.end_ns = thread->facts.start_ns + ns_of(row->total_time);
    thread->facts.optimizing_ns = ns_of(row->spesh_time);
    if (row->root_node.number != SQL_NULL)
        *u64map_slot(&r->threads_by_root, (uint64_t)row->root_node.number) = index + 1;
}

/* A thread's row of `profile` is written after its calls, so a file that is cut short lacks the
 * last. Its collections may have named it; and the first thread to be written is the main one. */
uint32_t moar_thread_of_root(struct reader *r, uint64_t call_id)
{
    uint64_t known = u64map_get(&r->threads_by_root, call_id);
    if (known)
        return (uint32_t)known - 1;
    if (!call_id)
        return moar_thread_with_id(r, (struct sql_value){.number = MAIN_THREAD_ID});
    struct thread *last = r->threads.count ? &r->threads.items[r->threads.count - 1] : NULL;
    bool is_last = r->script.is_cut_short && last && !last->has_profile_row && !last->has_calls;
    uint32_t thread = is_last ? last->facts.thread : add_thread(r, 0);
    *u64map_slot(&r->threads_by_root, call_id) = thread + 1;
    return thread;
}

static void emit_threads(struct reader *r)
{
    uint32_t gc_name = r->collections.count ? add_name(r, CALL_NAME_GC, "", "", 0) : 0;
    uint64_t end_ns = START_NS;
    VEC_FOR (thread, r->threads) {
        /* MoarVM keeps collections out of the times of routines, and does not say whom they
         * interrupted. */
        if (thread->gc_ns) {
            uint32_t path = moar_add_path(r, moar_root_of(r, thread->facts.thread), gc_name).path;
            EMIT(r->sink, EVENT_CALL_COUNTS, 0,
                 .call_counts = {.path = path, .self_ns = thread->gc_ns});
        }
        uint64_t parent = u64map_get(&r->threads_by_id, (uint64_t)thread->parent_id);
        if (parent && thread->parent_id > 0 && thread->parent_id != thread->id)
            thread->facts.origin = r->threads.items[parent - 1].root_path;
        EMIT(r->sink, EVENT_CALL_THREAD, 0, .call_thread = thread->facts);
        end_ns = MAX(end_ns, thread->facts.end_ns);
    }
    EMIT(r->sink, EVENT_END, end_ns, );
}

/* ---- The whole ---- */

static void take_row(struct moar_script *script, enum moar_table table, const union moar_row *row)
{
    struct reader *r = CONTAINER_OF(script, struct reader, script);
    switch (table) {
    case MOAR_ROUTINES:
        read_routine(r, &row->routine);
        break;
    case MOAR_TYPES:
        read_type(r, &row->type);
        break;
    case MOAR_PROFILE:
        read_profile(r, &row->profile);
        break;
    case MOAR_GCS:
        moar_read_gc(r, &row->gc);
        break;
    case MOAR_DEALLOCATIONS:
        moar_read_deallocation(r, &row->deallocation);
        break;
    case MOAR_CALLS:
        moar_read_call(r, &row->call);
        break;
    default:
        moar_read_allocation(r, &row->allocation);
    }
}

static void warn_of(const struct reader *r, const char *what, uint64_t count)
{
    if (count)
        emit_note(r->sink, NOTE_WARNING, "%s: %s: %" PRIu64, r->path, what, count);
}

static void add_notes(const struct reader *r)
{
    const struct moar_script *script = &r->script;
    if (script->is_cut_short)
        emit_note(r->sink, NOTE_WARNING,
                  "%s is cut short: its whole rows are used, so totals may be too low", r->path);
    if (script->second_profile_offset)
        emit_note(r->sink, NOTE_WARNING,
                  "%s: ignored a second profile at offset %zu; give it a file of its own", r->path,
                  script->second_profile_offset);
    if (script->skipped_count)
        emit_note(r->sink, NOTE_WARNING,
                  "%s: skipped %zu unreadable row%s or statement%s, from offset %zu", r->path,
                  script->skipped_count, script->skipped_count == 1 ? "" : "s",
                  script->skipped_count == 1 ? "" : "s", script->first_skipped_offset);
    warn_of(r, "exclusive times that underflowed in MoarVM, and count as 0", r->underflow_count);
    warn_of(r, "routines and types that have no row, and are named by their ids", r->unnamed_count);
    warn_of(r, "rows skipped for repeating an id", r->repeated_count);
    warn_of(r, "calls put under [cut], as their callers are missing", r->orphan_count);
    warn_of(r, "rows of allocations skipped, as their calls are missing",
            r->stray_allocation_count);
}

static void reader_free(struct reader *r)
{
    moar_script_free(&r->script);
    VEC_FREE(r->name);
    VEC_FREE(r->file);
    u64map_free(&r->routines);
    u64map_free(&r->types);
    u64map_free(&r->threads_by_id);
    u64map_free(&r->threads_by_root);
    VEC_FREE(r->threads);
    VEC_FREE(r->collections);
    VEC_FREE(r->deallocations);
    VEC_FREE(r->deallocated_types);
    u64map_free(&r->deallocations_by_key);
    u64map_free(&r->deallocated_types_by_id);
    VEC_FREE(r->places);
    u64map_free(&r->far_places);
    VEC_FREE(r->early_calls);
}

struct error *moar_emit_profile(const struct source_file *file, struct event_sink *sink)
{
    CLEANUP(reader_free)
    struct reader r = {.script = {{(const char *)file->data, file->size}, take_row},
                       .path = file->path,
                       .sink = sink};
    EMIT(sink, EVENT_RECORDING, START_NS, .recording = {.command = "", .sampler = ""});
    EMIT(sink, EVENT_PROCESS, START_NS, .process = {.forked_from = NO_ID, .name = "MoarVM"});
    moar_script_survey(&r.script);
    moar_script_read(&r.script, MOAR_CALLS);
    moar_add_early_calls(&r);
    if (!r.threads.count)
        return error_suggest(error_new("%s is a MoarVM profile %s", file->path,
                                       r.script.is_cut_short ? "that is cut short before its calls"
                                                             : "with no readable calls"),
                             "profile the program again, and let MoarVM finish writing the file");
    moar_script_read(&r.script, MOAR_ALLOCATIONS);
    moar_emit_collections(&r);
    moar_emit_deallocations(&r);
    emit_threads(&r);
    add_notes(&r);
    return NULL;
}
