/* The process is gone, so the unwinder reads generated code from the jitdump instead. */
#include "base/sort.h"
#include "record/replay/jit.h"

/* Between functions. It stops a search through the code. */
enum { TRAP_BYTE = 0xcc };

struct announced_bytes {
    struct shared shared;
    const uint8_t *bytes; /* In the mapped jitdump. */
};

struct change_list {
    struct event_sink sink;
    struct jit_dump *dump;
    uint64_t clock_offset_ns;
    bool is_dated;
};

/* .NET writes zeros in place of its code. */
static bool are_blank(const uint8_t *bytes, uint64_t size)
{
    return !bytes || !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void list_change(struct event_sink *sink, const struct event *event)
{
    struct change_list *list = (struct change_list *)sink;
    if (event->kind != EVENT_CODE_LOAD && event->kind != EVENT_CODE_MOVE)
        return;
    struct event change = *event;
    change.time_ns = list->is_dated && event->time_ns ? event->time_ns + list->clock_offset_ns : 0;
    struct code_unwind_table *table = &change.load.unwind_table;
    if (event->kind == EVENT_CODE_LOAD && table->size)
        table->eh_frame = arena_copy(&list->dump->tables, table->eh_frame, table->size);
    VEC_PUSH(list->dump->changes, change);
}

static void list_changes(const struct replay *replay, struct jit_dump *dump)
{
    struct change_list list = {{list_change},
                               dump,
                               replay->is_monotonic ? 0 : dump->marker_ns - dump->first_ns,
                               replay->is_monotonic || dump->marker_ns};
    struct code_stream *stream = jitdump_stream_new(dump->path, 0, &list.sink);
    stream->feed(stream,
                 &(struct code_chunk){dump->contents.data, dump->contents.size, .is_last = true});
    stream->free(stream);
    VEC_SORT_BY(dump->changes, .time_ns);
    dump->has_changes = true;
}

static void apply(struct replayed_process *process, struct event change)
{
    const uint8_t *bytes = change.kind == EVENT_CODE_LOAD ? TAKE(change.load.bytes) : NULL;
    struct live_code *code = address_space_change_code(&process->space, &change);
    if (!code)
        return;
    if (!are_blank(bytes, code->size)) {
        struct announced_bytes kept = {{1, shared_free_plain}, bytes};
        code->watched = xmemdup(&kept, sizeof kept);
    }
    if (process->unwinder && code->watched)
        unwinder_forget_code(process->unwinder, code->address, code->size);
}

void jit_catch_up(struct replay *replay, struct replayed_process *process, uint64_t time_ns)
{
    for (; replay->unwinds && process; process = process->forked_from) {
        for (struct jit_dump *dump = process->dumps; dump; dump = dump->next) {
            if (!dump->has_changes && dump->contents.size)
                list_changes(replay, dump);
            for (; dump->applied_count < dump->changes.count; dump->applied_count++) {
                const struct event *change = &dump->changes.items[dump->applied_count];
                if (change->time_ns > time_ns)
                    break;
                apply(jit_writer_of(replay, dump, change), *change);
            }
        }
    }
}

size_t jit_read_memory(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
    const struct address_space *space = &((struct replayed_process *)memory)->space;
    const struct mapping *mapping = address_space_mapping_at(space, address);
    if ((mapping && mapping->binary->elf) || address + size < address)
        return 0;
    bool has_any = false;
    const struct range *range = range_map_next(&space->code, address);
    for (; range && range->start < address + size;
         range = range_map_next(&space->code, range->end)) {
        const struct live_code *code = (const struct live_code *)range->value;
        if (!code->watched)
            continue;
        if (!has_any)
            memset(to, TRAP_BYTE, size);
        has_any = true;
        uint64_t start = MAX(range->start, address), end = MIN(range->end, address + size);
        memcpy((uint8_t *)to + (start - address),
               ((const struct announced_bytes *)code->watched)->bytes + (start - code->address),
               end - start);
    }
    return has_any ? size : 0;
}
