#include "unwind/address_space.h"

#include "base/saturating.h"

/* Announced bytes wait in memory for a first sample. Past this many, in all processes together,
 * they are read from the process then. */
#define MAX_KEPT_BYTES ((size_t)24 << 20)
static size_t kept_bytes;

static void note_change(struct address_space *space, uint64_t address, uint64_t size)
{
    uint64_t first = address / SPACE_REGION_BYTES;
    uint64_t last = saturating_sum(address, size) / SPACE_REGION_BYTES;
    space->version++;
    for (uint64_t i = 0; i <= last - first && i < SPACE_REGIONS; i++)
        space->region_versions[(first + i) % SPACE_REGIONS] = space->version;
}

void address_space_fork(struct address_space *child, const struct address_space *parent)
{
    child->mappings = range_map_copy(&parent->mappings);
    child->code = range_map_copy(&parent->code);
}

void address_space_free(struct address_space *space)
{
    range_map_free(&space->mappings);
    range_map_free(&space->code);
    range_map_free(&space->reuses);
    range_map_free(&space->ended);
    note_change(space, 0, UINT64_MAX);
}

static void put(struct range_map *map, uint64_t address, uint64_t size, struct shared *value)
{
    uint64_t end = saturating_sum(address, size);
    if (shared_hold(value))
        range_map_set(map, (struct range){address, end, value});
    else
        range_map_erase(map, address, end);
    shared_release(value);
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    /* Each change of protection reports a mapping again, and a W^X JIT makes thousands. */
    const struct range *range = range_map_find(&space->mappings, mapping.address);
    const struct mapping *known = range ? (const struct mapping *)range->value : NULL;
    if (known && known->binary == mapping.binary && mapping.binary->kind == MODULE_MEMORY &&
        mapping.size <= range->end - mapping.address)
        return;

    mapping.shared = (struct shared){.free = shared_free_plain};
    put(&space->mappings, mapping.address, mapping.size, xmemdup(&mapping, sizeof mapping));
    note_change(space, mapping.address, mapping.size);
}

void live_code_drop_bytes(struct live_code *code)
{
    kept_bytes -= code->bytes ? code->size : 0;
    free(TAKE(code->bytes));
}

static void free_code(struct shared *shared)
{
    live_code_drop_bytes((struct live_code *)shared);
    shared_release(((struct live_code *)shared)->image);
    shared_release(((struct live_code *)shared)->watched);
    free(shared);
}

static struct live_code *place_code(struct address_space *space, struct live_code model,
                                    const uint8_t *bytes)
{
    if (!model.size)
        return NULL;
    struct live_code *code = xmalloc(sizeof *code + model.unwind_table.size);
    *code = model;
    code->shared = (struct shared){.free = free_code};
    code->image = NULL;
    shared_hold(code->watched);
    if (model.unwind_table.size)
        code->unwind_table.data =
            memcpy(code + 1, model.unwind_table.data, model.unwind_table.size);
    code->bytes =
        bytes && model.size <= MAX_KEPT_BYTES - kept_bytes ? xmemdup(bytes, model.size) : NULL;
    kept_bytes += code->bytes ? code->size : 0;
    put(&space->code, code->address, code->size, &code->shared);
    note_change(space, code->address, code->size);
    return code;
}

static void remove_code(struct address_space *space, uint64_t address, uint64_t size)
{
    put(&space->code, address, size, NULL);
    note_change(space, address, size);
}

static struct live_code *move_code(struct address_space *space, const struct event *event)
{
    const struct code_move_event *move = &event->move;
    struct live_code *old = address_space_code_at(space, move->from), *moved = NULL;
    shared_hold((struct shared *)old);
    remove_code(space, move->from, move->size);
    remove_code(space, move->to, move->size);
    if (old && old->address == move->from && old->size <= UINT64_MAX - move->to) {
        struct live_code model = *old;
        model.address = move->to;
        model.moved_by += move->to - move->from;
        model.time_ns = event->time_ns;
        moved = place_code(space, model, old->bytes);
    }
    shared_release((struct shared *)old);
    return moved;
}

static const struct range *first_overlap(const struct range_map *map, uint64_t address,
                                         uint64_t size)
{
    const struct range *range = range_map_next(map, address);
    return range && (range->start <= address || range->start - address < size) ? range : NULL;
}

/* Samples come a little after the events, so for a while we must know what was where. `load_ns` is
 * 0 for an unload. */
static void note_reuse(struct address_space *space, uint64_t address, uint64_t size,
                       uint64_t load_ns)
{
    enum { MAX_REUSES = 20000 };
    const struct range *live = first_overlap(&space->code, address, size);
    const struct range *known = first_overlap(&space->reuses, address, size);
    if (!live && !(known && load_ns))
        return;
    struct reuse reuse = known ? *(const struct reuse *)known->value : (struct reuse){0};
    reuse.shared = (struct shared){.free = shared_free_plain};
    if (live)
        reuse.last_load_ns = ((const struct live_code *)live->value)->time_ns;
    if (load_ns)
        reuse = (struct reuse){reuse.shared, load_ns, reuse.last_load_ns, load_ns};
    if (++space->reuse_count % MAX_REUSES == 0)
        range_map_free(&space->reuses);
    put(&space->reuses, address, size, xmemdup(&reuse, sizeof reuse));
}

const struct reuse *address_space_reuse_since(const struct address_space *space, uint64_t address,
                                              uint64_t time_ns)
{
    const struct range *range = range_map_find(&space->reuses, address);
    const struct reuse *reuse = range ? (const struct reuse *)range->value : NULL;
    return reuse && reuse->time_ns > time_ns ? reuse : NULL;
}

struct ended_code {
    struct shared shared;
    struct live_code *code;
    uint64_t end_ns;
    struct ended_code *earlier; /* What had ended there before. */
};

static void free_ended(struct shared *shared)
{
    struct ended_code *ended = (struct ended_code *)shared;
    shared_release(&ended->code->shared);
    shared_release((struct shared *)ended->earlier);
    free(ended);
}

/* Its last samples are yet to come, and by then its bytes may be gone. */
static void keep_ended(struct address_space *space, uint64_t address, uint64_t end_ns)
{
    enum { MAX_ENDED = 10000 };
    struct live_code *code = address_space_code_at(space, address);
    if (!code || !code->unwind_table.size)
        return;
    if (++space->ended_count % MAX_ENDED == 0)
        range_map_free(&space->ended);
    const struct range *before = first_overlap(&space->ended, code->address, code->size);
    struct ended_code ended = {{.free = free_ended}, code, end_ns, NULL};
    shared_hold(&code->shared);
    if (before)
        ended.earlier = (struct ended_code *)shared_hold(before->value);
    put(&space->ended, code->address, code->size, xmemdup(&ended, sizeof ended));
    space->last_end_ns = MAX(space->last_end_ns, end_ns);
}

const struct live_code *address_space_ended_code_at(const struct address_space *space,
                                                    uint64_t address, uint64_t time_ns)
{
    const struct range *range =
        time_ns < space->last_end_ns ? range_map_find(&space->ended, address) : NULL;
    const struct ended_code *ended = range ? (const struct ended_code *)range->value : NULL;
    for (; ended && time_ns < ended->end_ns; ended = ended->earlier)
        if (ended->code->time_ns <= time_ns && address - ended->code->address < ended->code->size)
            return ended->code;
    return NULL;
}

struct live_code *address_space_change_code(struct address_space *space, const struct event *event)
{
    if (event->kind == EVENT_CODE_MOVE)
        return move_code(space, event);
    if (event->kind == EVENT_CODE_UNLOAD) {
        note_reuse(space, event->unload.address, event->unload.size, 0);
        keep_ended(space, event->unload.address, event->time_ns);
        remove_code(space, event->unload.address, event->unload.size);
        return NULL;
    }
    const struct code_load_event *load = &event->load;
    const struct code_unwind_table *table = &load->unwind_table;
    bool overlaps = load->is_undated && first_overlap(&space->code, load->address, load->size);
    if (!load->is_undated)
        note_reuse(space, load->address, load->size, event->time_ns);
    return place_code(space,
                      (struct live_code){
                          .address = load->address,
                          .size = MIN(load->size, UINT64_MAX - load->address),
                          .time_ns = event->time_ns,
                          .load_ns = event->time_ns,
                          .is_dated = !load->is_undated,
                          .is_undated_replacement = overlaps,
                          .unwind_table = {table->eh_frame, table->size, table->address, false},
                      },
                      load->bytes);
}

struct mapping *address_space_mapping_at(const struct address_space *space, uint64_t address)
{
    const struct range *range = range_map_find(&space->mappings, address);
    return range ? (struct mapping *)range->value : NULL;
}

struct live_code *address_space_code_at(const struct address_space *space, uint64_t address)
{
    const struct range *range = range_map_find(&space->code, address);
    struct live_code *code = range ? (struct live_code *)range->value : NULL;
    const struct mapping *mapping = code ? address_space_mapping_at(space, address) : NULL;
    bool is_under_library =
        mapping && mapping->binary->kind != MODULE_MEMORY && mapping->time_ns > code->time_ns;
    return is_under_library ? NULL : code;
}
