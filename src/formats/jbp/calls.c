/* Each record is described once, by a function that moves its fields in either direction. */
#include "formats/jbp/calls.h"

enum {
    COLUMN_TAGS,
    COLUMN_TIMES,
    COLUMN_PATHS,
    COLUMN_PARENTS,
    COLUMN_NAMES,
    COLUMN_MASKS,
    COLUMN_COUNTS,
    COLUMN_SELF_TIMES,
    COLUMN_OVERHEADS,
    COLUMN_NUMBERS,
    COLUMN_STRINGS,
};

struct mover {
    bool is_reading;
    struct calls_context *context;
    union {
        struct cursor *in;
        struct column *out;
    };
};

static uint64_t move_number(const struct mover *mover, int column, uint64_t number)
{
    if (mover->is_reading)
        return cursor_uleb(&mover->in[column]);
    put_number(&mover->out[column], number);
    return number;
}

#define MOVE(column, field) ((field) = (__typeof__(field))move_number(mover, column, field))

static uint64_t move_difference(const struct mover *mover, int column, uint64_t value,
                                uint64_t base)
{
    if (mover->is_reading)
        return take_difference(&mover->in[column], base);
    put_difference(&mover->out[column], value, base);
    return value;
}

static void move_path_id(const struct mover *mover, uint32_t *path)
{
    *path = (uint32_t)move_difference(mover, COLUMN_PATHS, *path, mover->context->path);
    mover->context->path = *path;
}

static void move_string(const struct mover *mover, const char **text)
{
    if (mover->is_reading)
        *text = cursor_string(&mover->in[COLUMN_STRINGS]);
    else
        put_string(&mover->out[COLUMN_STRINGS], *text);
}

/* Most counters are 0, so a mask says which are there. */
static void move_counters(const struct mover *mover, uint64_t *const *counters, size_t count)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < count; i++)
        mask |= (uint64_t)(*counters[i] != 0) << i;
    MOVE(COLUMN_MASKS, mask);
    for (size_t i = 0; i < count; i++)
        if (mask >> i & 1)
            MOVE(COLUMN_COUNTS, *counters[i]);
}

#define MOVE_COUNTERS(...)                                                                         \
    do {                                                                                           \
        uint64_t *const counters_[] = {__VA_ARGS__};                                               \
        move_counters(mover, counters_, COUNT_OF(counters_));                                      \
    } while (0)

static void move_name(const struct mover *mover, struct event *event)
{
    struct call_name_event *name = &event->call_name;
    name->id = (uint32_t)move_difference(mover, COLUMN_NUMBERS, name->id, mover->context->name);
    mover->context->name = name->id;
    MOVE(COLUMN_NUMBERS, name->process);
    MOVE(COLUMN_NUMBERS, name->kind);
    MOVE(COLUMN_NUMBERS, name->line);
    move_string(mover, &name->name);
    move_string(mover, &name->file);
    move_string(mover, &name->library);
}

static void move_path(const struct mover *mover, struct event *event)
{
    struct call_path_event *path = &event->call_path;
    move_path_id(mover, &path->id);
    path->parent = path->id - (uint32_t)move_number(mover, COLUMN_PARENTS, path->id - path->parent);
    MOVE(COLUMN_NAMES, path->name);
    MOVE(COLUMN_NUMBERS, path->thread);
}

static void move_counts(const struct mover *mover, struct event *event)
{
    struct call_counts_event *counts = &event->call_counts;
    move_path_id(mover, &counts->path);
    MOVE_COUNTERS(&counts->entries[0], &counts->entries[1], &counts->entries[2],
                  &counts->entries[3], &counts->osr_count, &counts->deoptimization_count);
    MOVE(COLUMN_SELF_TIMES, counts->self_ns);
    MOVE(COLUMN_OVERHEADS, counts->overhead_ns);
}

static void move_thread(const struct mover *mover, struct event *event)
{
    struct call_thread_event *thread = &event->call_thread;
    MOVE(COLUMN_NUMBERS, thread->thread);
    MOVE(COLUMN_NUMBERS, thread->origin);
    MOVE(COLUMN_NUMBERS, thread->sharer_count);
    MOVE(COLUMN_NUMBERS, thread->timing);
    MOVE_COUNTERS(&thread->start_ns, &thread->end_ns, &thread->optimizing_ns,
                  &thread->skipped_leaves, &thread->stale_leaves, &thread->folded_recursions,
                  &thread->lost_calls);
}

static void move_moment(const struct mover *mover, struct event *event)
{
    move_path_id(mover, &event->innermost_path);
}

static void move_folded_total(const struct mover *mover, struct event *event)
{
    struct folded_total_event *total = &event->folded_total;
    MOVE(COLUMN_NUMBERS, total->thread);
    MOVE(COLUMN_NAMES, total->name);
    MOVE_COUNTERS(&total->open_ns, &total->folded_ns);
}

static void move_allocations(const struct mover *mover, struct event *event)
{
    struct allocations_event *made = &event->allocations;
    move_path_id(mover, &made->path);
    MOVE(COLUMN_NAMES, made->type);
    MOVE_COUNTERS(&made->count, &made->bytes, &made->avoided_count, &made->specialized_count,
                  &made->compiled_count);
}

static void move_deallocations(const struct mover *mover, struct event *event)
{
    struct deallocations_event *freed = &event->deallocations;
    MOVE(COLUMN_NUMBERS, freed->thread);
    MOVE(COLUMN_NAMES, freed->type);
    MOVE_COUNTERS(&freed->counts[0], &freed->counts[1], &freed->counts[2]);
}

static void move_gc(const struct mover *mover, struct event *event)
{
    struct gc_event *gc = &event->gc;
    MOVE(COLUMN_NUMBERS, gc->thread);
    MOVE(COLUMN_NUMBERS, gc->kind);
    MOVE_COUNTERS(&gc->count, &gc->duration_ns, &gc->longest_ns, &gc->kept_bytes,
                  &gc->promoted_bytes, &gc->freed_bytes, &gc->old_root_count);
}

/* A record's tag is its place in this table, so rows are only ever appended. */
static const struct record {
    enum event_kind kind;
    void (*move)(const struct mover *mover, struct event *event);
} records[] = {
    {EVENT_CALL_NAME, move_name},
    {EVENT_CALL_PATH, move_path},
    {EVENT_CALL_COUNTS, move_counts},
    {EVENT_CALL_THREAD, move_thread},
    {EVENT_CALL_MOMENT, move_moment},
    {EVENT_FOLDED_TOTAL, move_folded_total},
    {EVENT_ALLOCATIONS, move_allocations},
    {EVENT_DEALLOCATIONS, move_deallocations},
    {EVENT_GC, move_gc},
};

static void move_record(const struct mover *mover, const struct record *record, struct event *event)
{
    mover->context->time_ns = event->time_ns =
        move_difference(mover, COLUMN_TIMES, event->time_ns, mover->context->time_ns);
    record->move(mover, event);
}

bool calls_put(struct draft *draft, struct calls_context *context, const struct event *event)
{
    for (size_t tag = 0; tag < COUNT_OF(records); tag++) {
        if (records[tag].kind == event->kind) {
            struct event copy = *event;
            put_number(&draft->columns[COLUMN_TAGS], tag);
            move_record(&(struct mover){false, context, .out = draft->columns}, &records[tag],
                        &copy);
            return true;
        }
    }
    return false;
}

bool calls_read(struct block *block, struct event_sink *sink)
{
    struct calls_context context = {0};
    const struct mover mover = {true, &context, .in = block->columns};
    while (cursor_left(&block->columns[COLUMN_TAGS])) {
        uint64_t tag = cursor_uleb(&block->columns[COLUMN_TAGS]);
        if (tag >= COUNT_OF(records))
            return false;
        struct event event = {.kind = records[tag].kind};
        move_record(&mover, &records[tag], &event);
        if (block_has_failed(block))
            return false;
        sink->emit(sink, &event);
    }
    return true;
}
