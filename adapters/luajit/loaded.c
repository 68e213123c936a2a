#include "adapters/luajit/loaded.h"

#include "adapters/luajit/exits.h"

#include <jitbeacon/jitbeacon.h>

static struct loaded_trace *find(struct vm *vm, int number)
{
    bool exists = (uint32_t)number < vm->traces.count && vm->traces.items[number].part_count;
    return exists ? &vm->traces.items[number] : NULL;
}

static const struct loaded_part *part_at(const struct loaded_trace *trace, uint32_t offset)
{
    const struct loaded_part *part = &trace->parts[trace->part_count - 1];
    while (part > trace->parts && part->offset > offset)
        part--;
    return part;
}

/* Several guards may share an exit. It is given the place of the first. */
static void start_counting(struct loaded_trace *trace, uint32_t exit_count,
                           const struct layout *layout)
{
    trace->exits = exits_new(exit_count, trace->parts[0].id);
    for (uint32_t i = layout->jumps.count; trace->exits && i-- > 0;) {
        const struct exit_jump *jump = &layout->jumps.items[i];
        const struct loaded_part *part = part_at(trace, jump->start);
        exits_place(trace->exits, jump->exit, part->id, jump->start - part->offset);
    }
}

/* LuaJIT has pointed the jumps of the parent's exit at the side trace. */
static void attach(const struct loaded_trace *side, struct loaded_trace *parent, uint32_t exit)
{
    exits_report(parent->exits, exit);
    struct jb_jit_event event = {.size = sizeof event,
                                 .kind = JB_JIT_BRIDGE_ATTACHED,
                                 .code = side->parts[0].id,
                                 .guard = exit};
    for (struct exit_jump jump = {0};
         layout_next_jump_to(parent->start, parent->size, side->start, &jump);) {
        const struct loaded_part *part = part_at(parent, jump.start);
        uint32_t distance_at = jump.end - sizeof(int32_t);
        jb_code_patch(part->id, distance_at - part->offset, parent->start + distance_at,
                      sizeof(int32_t));
        if (!event.parent) {
            event.parent = part->id;
            event.offset = jump.start - part->offset;
        }
    }
    event.parent = event.parent ? event.parent : parent->parts[0].id;
    jb_jit_report(&event);
}

static void unload(struct loaded_trace *trace, const char *reason)
{
    exits_free(trace->exits);
    if (reason)
        jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                             .kind = JB_JIT_FREED,
                                             .code = trace->parts[0].id,
                                             .reason = reason});
    for (uint32_t i = 0; i < trace->part_count; i++)
        jb_code_unload(trace->parts[i].id);
    free(trace->parts);
    *trace = (struct loaded_trace){0};
}

void loaded_add(struct vm *vm, struct loaded_trace trace, const struct ir *ir,
                const struct layout *layout)
{
    const struct recording *recording = &vm->recording;
    while (vm->traces.count <= (uint32_t)recording->trace) {
        if (!LIST_ADD(vm->traces, (struct loaded_trace){0})) {
            unload(&trace, NULL);
            return;
        }
    }
    if (vm->counts_exits)
        start_counting(&trace, ir->exits.count, layout);
    vm->traces.items[recording->trace] = trace;
    struct loaded_trace *parent = is_side_trace(recording) ? find(vm, recording->parent) : NULL;
    if (parent && jb_wanted() & (JB_WANT_PATCHES | JB_WANT_EVENTS))
        attach(&trace, parent, (uint32_t)recording->parent_exit);
}

void loaded_count_exit(struct vm *vm, int trace, int exit)
{
    struct loaded_trace *loaded = find(vm, trace);
    if (loaded)
        exits_count(loaded->exits, (uint32_t)exit);
}

void loaded_remove(struct vm *vm, int trace, const char *reason)
{
    struct loaded_trace *loaded = find(vm, trace);
    if (loaded)
        unload(loaded, reason);
}

void loaded_remove_all(struct vm *vm, const char *reason)
{
    jb_batch_begin();
    for (uint32_t trace = 0; trace < vm->traces.count; trace++)
        loaded_remove(vm, (int)trace, reason);
    for (uint32_t i = 0; i < vm->stub_ids.count; i++)
        jb_code_unload(vm->stub_ids.items[i]);
    jb_batch_end();
    vm->traces.count = vm->stub_ids.count = 0;
}
