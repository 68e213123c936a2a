#include "record/announced/heirs.h"

#include "record/process.h"

/* Files are read before observations, so a fork is known by the end of the next round. */
enum { ROUNDS_TO_CLAIM = 2 };

struct held_change {
    struct event event;
    unsigned rounds;
    VEC(void *) parts; /* What the event points to. */
};

static void *keep(struct held_change *held, const void *data, size_t size)
{
    if (!data || !size)
        return NULL;
    void *copy = xmemdup(data, size);
    VEC_PUSH(held->parts, copy);
    return copy;
}

static const char *keep_text(struct held_change *held, const char *text)
{
    return keep(held, text, strlen(text) + 1);
}

static struct held_change *hold(const struct event *event)
{
    struct held_change *held = xmalloc(sizeof *held);
    *held = (struct held_change){.event = *event};
    if (event->kind != EVENT_CODE_LOAD)
        return held;
    struct code_load_event *load = &held->event.load;
    load->name = keep_text(held, load->name);
    load->bytes = keep(held, load->bytes, load->size);
    load->unwind_table.eh_frame = keep(held, load->unwind_table.eh_frame, load->unwind_table.size);
    struct source_line *lines = keep(held, load->lines, load->line_count * sizeof *lines);
    for (size_t i = 0; lines && i < load->line_count; i++)
        lines[i].file = i && load->lines[i].file == load->lines[i - 1].file
                            ? lines[i - 1].file
                            : keep_text(held, lines[i].file);
    load->lines = lines;
    return held;
}

/* Code in shared memory is the whole family's. */
static void deliver(struct recorded_process *owner, struct recorded_process *writer,
                    struct event event)
{
    bool is_load = event.kind == EVENT_CODE_LOAD;
    const struct mapping *mapping =
        address_space_mapping_at(&owner->space, is_load ? event.load.address : event.move.to);
    struct recorded_process *process = mapping && mapping->is_shared ? owner : writer;
    *(is_load ? &event.load.process : &event.move.process) = process->id;
    process_change_code(process, &event);
}

/* Delivers the changes whose writer is known by now, and those that have waited `rounds`. */
static void release(struct recorded_process *owner, unsigned rounds)
{
    struct heirs *heirs = &owner->announcements.heirs;
    size_t kept = 0;
    VEC_FOR (entry, heirs->held) {
        struct held_change *held = *entry;
        struct recorded_process *heir = u64map_get_pointer(&heirs->by_pid, held->event.writer_pid);
        if (!heir && held->rounds < rounds) {
            heirs->held.items[kept++] = held;
            continue;
        }
        deliver(owner, heir ? heir : owner, held->event);
        VEC_FOR (part, held->parts)
            free(*part);
        VEC_FREE(held->parts);
        free(held);
    }
    heirs->held.count = kept;
}

void heirs_join(struct recorded_process *child)
{
    int pid = child->announcements.heirs.own_pid = child->identity.inner_pid;
    for (struct recorded_process *owner = child->forked_from; owner; owner = owner->forked_from) {
        if (!owner->announcements.followers.count)
            continue;
        u64map_set_pointer(&owner->announcements.heirs.by_pid, (uint64_t)pid, child);
        release(owner, ROUNDS_TO_CLAIM);
    }
}

void heirs_route(struct recorded_process *owner, const struct event *event)
{
    if (!event->writer_pid || event->writer_pid == (uint32_t)owner->identity.inner_pid) {
        process_change_code(owner, event);
        return;
    }
    struct heirs *heirs = &owner->announcements.heirs;
    struct recorded_process *heir = u64map_get_pointer(&heirs->by_pid, event->writer_pid);
    if (heir)
        deliver(owner, heir, *event);
    else
        VEC_PUSH(heirs->held, hold(event));
}

void heirs_poll(struct recorded_process *owner)
{
    VEC_FOR (held, owner->announcements.heirs.held)
        (*held)->rounds++;
    release(owner, ROUNDS_TO_CLAIM);
}

void heirs_settle(struct recorded_process *owner)
{
    release(owner, 0);
}

void heirs_finish(struct recorded_process *process)
{
    struct heirs *heirs = &process->announcements.heirs;
    heirs_settle(process);
    VEC_FREE(heirs->held);
    u64map_free(&heirs->by_pid);
    for (struct recorded_process *owner = process->forked_from; owner; owner = owner->forked_from) {
        struct u64map *by_pid = &owner->announcements.heirs.by_pid;
        if (u64map_get_pointer(by_pid, (uint64_t)heirs->own_pid) == process)
            u64map_remove(by_pid, (uint64_t)heirs->own_pid);
    }
}
