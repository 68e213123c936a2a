#include "record/slices/late_names.h"

#include "model/code_map.h"

enum { MAX_UNNAMED = 20000 };

struct sliced_process {
    int pid;
    struct sliced_process *parent;
    struct range_map unnamed; /* Its own addresses, and those of its descendants. */
};

static struct sliced_process *find(const struct late_names *late, uint32_t process)
{
    return u64map_get_pointer(&late->processes, process);
}

int late_names_pid_of(const struct late_names *late, uint32_t process)
{
    return find(late, process) ? find(late, process)->pid : 0;
}

void late_names_miss(struct late_names *late, uint32_t process, uint64_t address)
{
    for (struct sliced_process *owner = find(late, process);
         owner && late->unnamed_count < MAX_UNNAMED && !range_map_find(&owner->unnamed, address);
         owner = owner->parent) {
        range_map_set(&owner->unnamed, (struct range){address, address + 1, NULL});
        late->unnamed_count++;
    }
}

static const struct range *first_unnamed_in(const struct sliced_process *process,
                                            const struct code_load_event *load)
{
    const struct range *range = process ? range_map_next(&process->unnamed, load->address) : NULL;
    return range && range->start - load->address < load->size ? range : NULL;
}

static void cross_off(struct late_names *late, const struct event *event)
{
    struct sliced_process *process =
        event->kind == EVENT_CODE_LOAD ? find(late, event->load.process) : NULL;
    for (const struct range *range; (range = first_unnamed_in(process, &event->load));
         late->unnamed_count--)
        range_map_erase(&process->unnamed, range->start, range->end);
}

static bool bears_on_slice(const struct late_names *late, const struct event *event)
{
    const struct event *last =
        late->events.count ? &late->events.items[late->events.count - 1]->event : NULL;
    const struct code_load_event *load = &event->load;
    switch (event->kind) {
    case EVENT_CODE_LOAD:
        if ((load->is_undated ? load->earliest_ns : event->time_ns) < late->end_ns)
            return true;
        return (load->is_undated ||
                (load->details && event->time_ns - late->end_ns < MAX_LATENESS_NS)) &&
               first_unnamed_in(find(late, load->process), load);
    case EVENT_CODE_MOVE:
    case EVENT_CODE_UNLOAD:
        return event->time_ns < late->end_ns;
    case EVENT_CODE_BYTES:
        return last && last->kind == EVENT_CODE_LOAD && last->load.address == event->bytes.address;
    default:
        return false;
    }
}

void late_names_hear(struct late_names *late, const struct event *event)
{
    if (!late->end_ns && event->kind == EVENT_PROCESS) {
        struct sliced_process process = {(int)event->process.pid,
                                         .parent = find(late, event->process.forked_from)};
        u64map_set_pointer(&late->processes, event->process.id, xmemdup(&process, sizeof process));
    } else if (!late->end_ns) {
        cross_off(late, event);
    } else if (bears_on_slice(late, event) && find(late, event_process(event))) {
        /* A later time would make the slice seem longer than it was. */
        struct kept_event *kept = event_keep(event);
        kept->event.time_ns = MIN(event->time_ns, late->end_ns);
        if (event->kind == EVENT_CODE_LOAD)
            kept->event.load.earliest_ns = MIN(event->load.earliest_ns, late->end_ns);
        VEC_PUSH(late->events, kept);
    }
}

/* Only now are addresses crossed off, so that rival lines from one buffer all get through. */
kept_events late_names_take(struct late_names *late)
{
    kept_events events = late->events;
    late->events = (kept_events){0};
    VEC_FOR (kept, events)
        cross_off(late, &(*kept)->event);
    return events;
}

void kept_events_emit(kept_events *events, struct event_sink *sink)
{
    VEC_FOR (kept, *events) {
        if (sink)
            sink->emit(sink, &(*kept)->event);
        shared_release(&(*kept)->shared);
    }
    VEC_FREE(*events);
}

void late_names_free(struct late_names *late)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&late->processes, &at));) {
        range_map_free(&((struct sliced_process *)entry->value)->unnamed);
        free((void *)entry->value);
    }
    u64map_free(&late->processes);
    kept_events_emit(&late->events, NULL);
}
