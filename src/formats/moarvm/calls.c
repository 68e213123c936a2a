/* The tables `calls` and `allocations`. */
#include "base/sort.h"
#include "formats/moarvm/reader.h"

#include <jitbeacon/calls.h>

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
    struct place place = moar_add_path(r, parent, call->name);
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

void moar_read_call(struct reader *r, const struct moar_call *row)
{
    struct call call = {
        .id = (uint64_t)row->id.number,
        .parent_id = (uint64_t)row->parent_id.number,
        .name = (uint32_t)moar_look_up(r, CALL_NAME_FUNCTION, row->routine_id.number),
        .counts = {.self_ns = ns_of(row->exclusive_time),
                   .osr_count = count_of(row->osr),
                   .deoptimization_count = count_of(row->deopt_one) + count_of(row->deopt_all)},
    };
    split_entries(row, call.counts.entries);
    int64_t exclusive = row->exclusive_time.number;
    r->underflow_count += exclusive != SQL_NULL && (exclusive < 0 || exclusive > MAX_TIME_US);

    bool is_root = call.parent_id == call.id || row->parent_id.number == SQL_NULL;
    struct place parent =
        is_root ? moar_root_of(r, moar_thread_of_root(r, call.id)) : place_of(r, call.parent_id);
    if (parent.path)
        add_call(r, &call, parent);
    else
        VEC_PUSH(r->early_calls, call);
}

/* Each thread's calls are numbered in one run from its root. `roots` is sorted. */
static uint32_t thread_of_orphan(struct reader *r, const id_list *roots, uint64_t id)
{
    size_t before = COUNT_UP_TO(roots->items, roots->count, , id);
    return moar_thread_of_root(r, before ? roots->items[before - 1] : 0);
}

void moar_add_early_calls(struct reader *r)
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

void moar_read_allocation(struct reader *r, const struct moar_allocation *row)
{
    uint32_t path = place_of(r, (uint64_t)row->call_id.number).path;
    if (!path) {
        r->stray_allocation_count++;
        return;
    }
    uint64_t type = moar_look_up(r, CALL_NAME_TYPE, row->type_id.number);
    EMIT(r->sink, EVENT_ALLOCATIONS, 0,
         .allocations = {.path = path,
                         .type = (uint32_t)type,
                         .count = count_of(row->count),
                         .bytes = count_of(row->count) * (type >> 32),
                         .avoided_count = count_of(row->replaced),
                         .specialized_count = count_of(row->spesh),
                         .compiled_count = count_of(row->jit)});
}
