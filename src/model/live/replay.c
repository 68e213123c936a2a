/* Tells the model of as little of a history as names its recent samples. */
#include "model/builder.h"
#include "model/live/history_state.h"

struct replay {
    struct history *history;
    struct event_sink *sink;
    struct standing_pick pick;
    struct u64map picked_places;
    uint32_t *stack_numbers; /* For each of the history's stacks, 0 until it has been emitted. */
    uint32_t stack_count;
    VEC(uint32_t) path;
};

/* With its ancestors, eldest first. */
static void emit_task(struct replay *replay, struct task *task)
{
    AUTO(vec) VEC(struct task *) line = {0};
    for (; task && task->replay != replay->history->replay; task = task->parent)
        VEC_PUSH(line, task);
    while (line.count) {
        task = line.items[--line.count];
        task->replay = replay->history->replay;
        const struct event *birth = &task->birth->event;
        replay->sink->emit(replay->sink, birth);
        if (birth->kind == EVENT_PROCESS)
            standing_pick_mappings(&replay->pick, &task->standing, birth->process.id);
    }
}

static void pick_code(struct replay *replay, uint32_t process, uint64_t address)
{
    if ((*u64map_slot(&replay->picked_places, hash_u64(address) + process))++)
        return;
    const struct task *heir = NULL;
    for (const struct task *task = process_of(replay->history, process); task;
         task = task->parent) {
        standing_pick_code(&replay->pick, &task->standing, task->birth->event.process.id, address);
        bool has_code = standing_has_code_at(&task->standing, address);
        /* A settled child has all that it inherited, so this is code that it has unloaded. */
        if (has_code && heir)
            EMIT(replay->sink, EVENT_CODE_UNLOAD, heir->birth->event.time_ns,
                 .unload = {heir->birth->event.process.id, address, 1});
        if (standing_is_shared_at(&task->standing, address) || !task->is_settled)
            continue;
        if (has_code)
            return;
        heir = heir ? heir : task;
    }
}

static uint32_t emit_stack(struct replay *replay, uint32_t stack)
{
    const struct frame_node *nodes = replay->history->stacks.items;
    for (uint32_t at = stack; at && !replay->stack_numbers[at]; at = nodes[at - 1].parent)
        VEC_PUSH(replay->path, at);
    while (replay->path.count) {
        uint32_t at = replay->path.items[--replay->path.count];
        const struct frame_node *node = &nodes[at - 1];
        if (node->parent)
            pick_code(replay, node->process, node->address);
        else
            emit_task(replay, process_of(replay->history, node->process));
        EMIT(replay->sink, EVENT_STACK, 0,
             .stack = {replay->stack_numbers[node->parent], node->root, node->address});
        replay->stack_numbers[at] = ++replay->stack_count;
    }
    return replay->stack_numbers[stack];
}

static void prepare_for(struct replay *replay, const struct event *event)
{
    uint32_t process = event_process(event);
    emit_task(replay, process_of(replay->history, process));
    if (event->kind == EVENT_CODE_MOVE)
        pick_code(replay, process, event->move.from);
    if (event->kind == EVENT_JIT) {
        pick_code(replay, process, event->jit.address);
        pick_code(replay, process, event->jit.parent_address);
    }
}

/* A reading holds what changed since the one before, so it is of no use without all of those. */
static bool is_of_settled_code(const struct history *history, const struct event *event)
{
    const struct code_read_event *read = &event->read;
    return read->age_ns
               ? event->time_ns - read->age_ns < history->horizon_ns
               : standing_has_code_at(&process_of(history, read->process)->standing, read->address);
}

static bool is_wanted(const struct history *history, const struct event *event, bool with_bytes)
{
    switch (event->kind) {
    case EVENT_PROCESS:
        return false;
    case EVENT_CODE_READ:
        return with_bytes && !is_of_settled_code(history, event);
    case EVENT_CODE_BYTES:
    case EVENT_CODE_PATCH:
    case EVENT_CODE_WINDOW:
        return with_bytes;
    default:
        return true;
    }
}

struct profile *history_profile(struct history *history, uint64_t now_ns, bool with_bytes)
{
    struct profile_builder *builder = profile_builder_new();
    struct event_sink *sink = profile_builder_sink(builder);
    AUTO(free) uint32_t *stack_numbers = xcalloc(history->stacks.count + 1, sizeof *stack_numbers);
    struct replay replay = {history, sink, {.time_ns = now_ns}, .stack_numbers = stack_numbers};
    history->replay++;
    VEC_FOR (kept, history->lasting)
        sink->emit(sink, &(*kept)->event);
    VEC_FOR (sample, history->samples) {
        struct sample_event event = sample->event;
        emit_task(&replay, u64map_get_pointer(&history->threads, event.thread));
        event.stack = emit_stack(&replay, event.stack);
        EMIT(sink, EVENT_SAMPLE, sample->time_ns, .sample = event);
    }
    VEC_FOR (recent, history->events)
        prepare_for(&replay, &recent->kept->event);
    standing_emit(&replay.pick, with_bytes, sink);
    VEC_FOR (recent, history->events)
        if (is_wanted(history, &recent->kept->event, with_bytes))
            sink->emit(sink, &recent->kept->event);
    EMIT(sink, EVENT_SAMPLES_LOST, 0, .lost_count = history->lost_samples);
    EMIT(sink, EVENT_END, now_ns, );
    u64map_free(&replay.picked_places);
    VEC_FREE(replay.path);
    return profile_builder_finish(builder);
}
