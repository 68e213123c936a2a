/* A file is passed over three times: for the small tables, for `calls` and for `allocations`. So
 * the tables may come in any order, and only 8 bytes are kept for each call. */
#include "formats/moarvm/events.h"

#include "base/sort.h"
#include "base/u64map.h"
#include "formats/moarvm/tables.h"

#include <inttypes.h>
#include <jitbeacon/calls.h>

enum { MAIN_THREAD_ID = 1, NS_PER_US = 1000, MAX_ID_GAP = 4096 };

/* Three years. A time that wrapped below zero is some 580 years. */
#define MAX_TIME_US INT64_C(100000000000000)

struct thread {
    int64_t id, parent_id; /* MoarVM's. */
    bool has_profile_row, has_calls;
    uint32_t root_path;
    uint64_t gc_ns;
    struct call_thread_event facts;
};

struct collection {
    uint64_t sequence, start_ns;
    bool is_full, is_responsible;
    struct gc_event facts;
};

struct place {
    uint32_t path, thread;
};

struct call {
    uint64_t id, parent_id;
    uint32_t name;
    struct call_counts_event counts;
};

typedef VEC(uint64_t) id_list;

struct reader {
    struct moar_script script;
    const char *path;
    struct event_sink *sink;
    uint32_t name_count, path_count;
    text_buffer name, file;

    /* By MoarVM's ids. A type has the size of an object in the upper half. */
    struct u64map routines, types;
    struct u64map threads_by_id, threads_by_root; /* An index plus 1. */
    VEC(struct thread) threads;
    VEC(struct collection) collections;
    VEC(struct deallocations_event) deallocations; /* Each type is an index into the next. */
    VEC(int64_t) deallocated_types;
    struct u64map deallocations_by_key, deallocated_types_by_id;

    VEC(struct place) places;     /* By the id of a call, */
    struct u64map far_places;     /* unless that would leave a large gap. */
    VEC(struct call) early_calls; /* Those that came before their callers. */

    uint64_t underflow_count, unnamed_count, repeated_count, orphan_count, stray_allocation_count;
};

static uint64_t count_of(struct sql_value value)
{
    return value.number > 0 ? (uint64_t)value.number : 0;
}

static uint64_t ns_of(struct sql_value time_us)
{
    return time_us.number <= MAX_TIME_US ? count_of(time_us) * NS_PER_US : 0;
}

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
static uint64_t look_up(struct reader *r, enum call_name_kind kind, int64_t id)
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

static struct place add_path(struct reader *r, struct place parent, uint32_t name)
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
    thread.root_path = add_path(r, (struct place){0, index}, 0).path;
    VEC_PUSH(r->threads, thread);
    return index;
}

static uint32_t thread_with_id(struct reader *r, struct sql_value id)
{
    /* Old versions name no threads. */
    int64_t number = id.number == SQL_NULL ? MAIN_THREAD_ID : id.number;
    uint64_t *known = u64map_slot(&r->threads_by_id, (uint64_t)number);
    if (!*known)
        *known = add_thread(r, number) + 1;
    return (uint32_t)*known - 1;
}

static struct place root_of(const struct reader *r, uint32_t thread)
{
    return (struct place){r->threads.items[thread].root_path, thread};
}

static void read_profile(struct reader *r, const struct moar_profile *row)
{
    uint32_t index = thread_with_id(r, row->thread_id);
    struct thread *thread = &r->threads.items[index];
    thread->has_profile_row = true;
    thread->parent_id = row->parent_thread_id.number;
    thread->facts.start_ns = ns_of(row->first_entry_time);
    if (ns_of(row->total_time))
        thread->facts.end_ns = thread->facts.start_ns + ns_of(row->total_time);
    thread->facts.optimizing_ns = ns_of(row->spesh_time);
    if (row->root_node.number != SQL_NULL)
        *u64map_slot(&r->threads_by_root, (uint64_t)row->root_node.number) = index + 1;
}

/* A thread's row of `profile` is written after its calls, so a file that is cut short lacks the
 * last. Its collections may have named it; and the first thread to be written is the main one. */
static uint32_t thread_of_root(struct reader *r, uint64_t call_id)
{
    uint64_t known = u64map_get(&r->threads_by_root, call_id);
    if (known)
        return (uint32_t)known - 1;
    if (!call_id)
        return thread_with_id(r, (struct sql_value){.number = MAIN_THREAD_ID});
    struct thread *last = r->threads.count ? &r->threads.items[r->threads.count - 1] : NULL;
    bool is_last = r->script.is_cut_short && last && !last->has_profile_row && !last->has_calls;
    uint32_t thread = is_last ? last->facts.thread : add_thread(r, 0);
    *u64map_slot(&r->threads_by_root, call_id) = thread + 1;
    return thread;
}

static void emit_threads(struct reader *r)
{
    uint32_t gc_name = r->collections.count ? add_name(r, CALL_NAME_GC, "", "", 0) : 0;
    uint64_t end_ns = 0;
    VEC_FOR (thread, r->threads) {
        /* MoarVM keeps collections out of the times of routines, and does not say whom they
         * interrupted. */
        if (thread->gc_ns) {
            uint32_t path = add_path(r, root_of(r, thread->facts.thread), gc_name).path;
            EMIT(r->sink, EVENT_CALL_COUNTS, 0,
                 .call_counts = {.path = path, .self_ns = thread->gc_ns});
        }
        uint64_t parent = u64map_get(&r->threads_by_id, (uint64_t)thread->parent_id);
        if (parent && thread->parent_id > 0 && thread->parent_id != thread->id)
            thread->facts.origin = r->threads.items[parent - 1].root_path;
        EMIT(r->sink, EVENT_CALL_THREAD, 0, .call_thread = thread->facts);
        end_ns = MAX(end_ns, thread->facts.end_ns);
    }
    r->sink->emit(r->sink, &(struct event){.kind = EVENT_END, .time_ns = end_ns});
}

/* ---- Collections ---- */

static void read_gc(struct reader *r, const struct moar_gc *row)
{
    struct collection collection = {
        .sequence = (uint64_t)row->sequence_num.number,
        .start_ns = ns_of(row->start_time),
        .is_full = count_of(row->full),
        .is_responsible = count_of(row->responsible),
        .facts = {.thread = thread_with_id(r, row->thread_id),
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
static void emit_collections(struct reader *r)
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
static void read_deallocation(struct reader *r, const struct moar_deallocation *row)
{
    uint64_t *type = u64map_slot(&r->deallocated_types_by_id, (uint64_t)row->type_id.number);
    if (!*type) {
        VEC_PUSH(r->deallocated_types, row->type_id.number);
        *type = r->deallocated_types.count;
    }
    struct deallocations_event empty = {.thread = thread_with_id(r, row->gc_thread_id),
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

static void emit_deallocations(struct reader *r)
{
    VEC_FOR (sum, r->deallocations) {
        sum->type = (uint32_t)look_up(r, CALL_NAME_TYPE, r->deallocated_types.items[sum->type]);
        EMIT(r->sink, EVENT_DEALLOCATIONS, 0, .deallocations = *sum);
    }
}

/* ---- Calls ---- */

/* Its path is 0 if there is no such call. */
static struct place place_of(const struct reader *r, uint64_t id)
{
    if (id < r->places.count && r->places.items[id].path)
        return r->places.items[id];
    uint64_t far = u64map_get(&r->far_places, id);
    return (struct place){(uint32_t)(far >> 32), (uint32_t)far};
}

static void add_call(struct reader *r, struct call *call, struct place parent)
{
    if (place_of(r, call->id).path) {
        r->repeated_count++;
        return;
    }
    struct place place = add_path(r, parent, call->name);
    if (call->id < 2 * (uint64_t)r->path_count + MAX_ID_GAP) {
        VEC_GROW_TO(r->places, call->id + 1);
        r->places.items[call->id] = place;
    } else {
        *u64map_slot(&r->far_places, call->id) = key_of_pair(place.path, place.thread);
    }
    r->threads.items[place.thread].has_calls = true;
    call->counts.path = place.path;
    EMIT(r->sink, EVENT_CALL_COUNTS, 0, .call_counts = call->counts);
}

static uint64_t take_up_to(uint64_t *left, uint64_t wanted)
{
    uint64_t taken = MIN(*left, wanted);
    *left -= taken;
    return taken;
}

/* Our four kinds do not overlap. MoarVM counts an inlined entry as compiled or specialised too, and
 * likewise each on-stack replacement, which is no entry at all. It does not say as which. */
static void split_entries(const struct moar_call *row, uint64_t entries[CALL_HOW_COUNT])
{
    uint64_t extra = count_of(row->inlined_entries) + count_of(row->osr);
    uint64_t compiled = count_of(row->jit_entries), specialized = count_of(row->spesh_entries);
    compiled -= take_up_to(&extra, compiled);
    specialized -= take_up_to(&extra, specialized);
    uint64_t left = count_of(row->entries);
    entries[JB_INLINED] = take_up_to(&left, count_of(row->inlined_entries));
    entries[JB_COMPILED] = take_up_to(&left, compiled);
    entries[JB_SPECIALIZED] = take_up_to(&left, specialized);
    entries[JB_INTERPRETED] = left;
}

static void read_call(struct reader *r, const struct moar_call *row)
{
    struct call call = {
        .id = (uint64_t)row->id.number,
        .parent_id = (uint64_t)row->parent_id.number,
        .name = (uint32_t)look_up(r, CALL_NAME_FUNCTION, row->routine_id.number),
        .counts = {.self_ns = ns_of(row->exclusive_time),
                   .osr_count = count_of(row->osr),
                   .deoptimization_count = count_of(row->deopt_one) + count_of(row->deopt_all)},
    };
    split_entries(row, call.counts.entries);
    int64_t exclusive = row->exclusive_time.number;
    r->underflow_count += exclusive != SQL_NULL && (exclusive < 0 || exclusive > MAX_TIME_US);

    bool is_root = call.parent_id == call.id || row->parent_id.number == SQL_NULL;
    struct place parent =
        is_root ? root_of(r, thread_of_root(r, call.id)) : place_of(r, call.parent_id);
    if (parent.path)
        add_call(r, &call, parent);
    else
        VEC_PUSH(r->early_calls, call);
}

/* Each thread's calls are numbered in one run from its root. `roots` is sorted. */
static uint32_t thread_of_orphan(struct reader *r, const id_list *roots, uint64_t id)
{
    size_t before = COUNT_UP_TO(roots->items, roots->count, , id);
    return thread_of_root(r, before ? roots->items[before - 1] : 0);
}

static void add_early_calls(struct reader *r)
{
    AUTO(vec) id_list roots = {0};
    const struct u64map_entry *root;
    for (size_t at = 0; (root = u64map_next(&r->threads_by_root, &at));)
        VEC_PUSH(roots, root->key);
    VEC_SORT_BY(roots, );
    VEC_SORT_BY(r->early_calls, .id); /* Callers have lower ids. */
    VEC_FOR (call, r->early_calls) {
        struct place parent = place_of(r, call->parent_id);
        if (!parent.path) {
            parent = (struct place){NO_ID, thread_of_orphan(r, &roots, call->id)};
            r->orphan_count++;
        }
        add_call(r, call, parent);
    }
}

static void read_allocation(struct reader *r, const struct moar_allocation *row)
{
    uint32_t path = place_of(r, (uint64_t)row->call_id.number).path;
    if (!path) {
        r->stray_allocation_count++;
        return;
    }
    uint64_t type = look_up(r, CALL_NAME_TYPE, row->type_id.number);
    EMIT(r->sink, EVENT_ALLOCATIONS, 0,
         .allocations = {.path = path,
                         .type = (uint32_t)type,
                         .count = count_of(row->count),
                         .bytes = count_of(row->count) * (type >> 32),
                         .avoided_count = count_of(row->replaced),
                         .specialized_count = count_of(row->spesh),
                         .compiled_count = count_of(row->jit)});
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
        read_gc(r, &row->gc);
        break;
    case MOAR_DEALLOCATIONS:
        read_deallocation(r, &row->deallocation);
        break;
    case MOAR_CALLS:
        read_call(r, &row->call);
        break;
    default:
        read_allocation(r, &row->allocation);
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
    EMIT(sink, EVENT_PROCESS, 0, .process = {.forked_from = NO_ID, .name = "MoarVM"});
    moar_script_survey(&r.script);
    moar_script_read(&r.script, MOAR_CALLS);
    add_early_calls(&r);
    if (!r.threads.count)
        return error_suggest(error_new("%s is a MoarVM profile %s", file->path,
                                       r.script.is_cut_short ? "that is cut short before its calls"
                                                             : "with no readable calls"),
                             "profile the program again, and let MoarVM finish writing the file");
    moar_script_read(&r.script, MOAR_ALLOCATIONS);
    emit_collections(&r);
    emit_deallocations(&r);
    emit_threads(&r);
    add_notes(&r);
    return NULL;
}
