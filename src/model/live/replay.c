#include "model/live/replay.h"

#include "model/builder.h"
#include "model/live/history_state.h"

struct replay {
    struct history *history;
    struct event_sink *sink;
    bool is_whole;
    struct u64map standings; /* Of the processes that were settled when it began, as they were. */
    struct u64map told_processes, told_threads;
    struct standing_pick pick;
    struct u64map picked_places;
    uint32_t stacks_before;      /* Of the history's stacks, those that it has no use for. */
    VEC(uint32_t) stack_numbers; /* For each of the others, 0 until it has been emitted. */
    uint32_t stack_count;
    VEC(uint32_t) path;
    struct call_excerpt calls;
};

static struct replay replay_of(struct history *history, struct event_sink *sink, uint64_t now_ns)
{
    struct replay replay = {history, sink, .pick.time_ns = now_ns};
    struct task *process;
    for (size_t at = 0; (process = next_task(&history->processes, &at));) {
        if (!process->is_settled)
            continue;
        struct standing copy = standing_copy(&process->standing);
        u64map_set_pointer(&replay.standings, process->birth->event.process.id,
                           xmemdup(&copy, sizeof copy));
    }
    VEC_FOR (kept, history->lasting)
        sink->emit(sink, &(*kept)->event);
    return replay;
}

static void replay_clear(struct replay *replay)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&replay->standings, &at));) {
        standing_free((struct standing *)entry->value);
        free((void *)entry->value);
    }
    u64map_free(&replay->standings);
    u64map_free(&replay->told_processes);
    u64map_free(&replay->told_threads);
    u64map_free(&replay->picked_places);
    standing_pick_free(&replay->pick);
    VEC_FREE(replay->stack_numbers);
    VEC_FREE(replay->path);
    call_excerpt_free(&replay->calls);
}

static bool take_news_of(struct replay *replay, const struct task *task)
{
    const struct event *birth = &task->birth->event;
    uint64_t *told = birth->kind == EVENT_PROCESS
                         ? u64map_slot(&replay->told_processes, birth->process.id)
                         : u64map_slot(&replay->told_threads, birth->thread.id);
    return !(*told)++;
}

/* With its ancestors, eldest first. */
static void emit_task(struct replay *replay, struct task *task)
{
    AUTO(vec) VEC(struct task *) line = {0};
    for (; task && take_news_of(replay, task); task = task->parent)
        VEC_PUSH(line, task);
    while (line.count) {
        const struct event *birth = &line.items[--line.count]->birth->event;
        replay->sink->emit(replay->sink, birth);
        const struct standing *standing =
            birth->kind == EVENT_PROCESS ? u64map_get_pointer(&replay->standings, birth->process.id)
                                         : NULL;
        if (standing)
            standing_pick_mappings(&replay->pick, standing, birth->process.id);
    }
}

static void emit_thread(struct replay *replay, uint32_t id)
{
    emit_task(replay, u64map_get_pointer(&replay->history->threads, id));
}

static void pick_code(struct replay *replay, uint32_t process, uint64_t address)
{
    if ((*u64map_slot(&replay->picked_places, hash_u64(address) + process))++)
        return;
    const struct task *heir = NULL;
    for (const struct task *task = process_of(replay->history, process); task;
         task = task->parent) {
        uint32_t id = task->birth->event.process.id;
        const struct standing *standing = u64map_get_pointer(&replay->standings, id);
        if (!standing)
            continue;
        standing_pick_code(&replay->pick, standing, id, address);
        bool has_code = standing_has_code_at(standing, address);
        /* A settled child has all that it inherited, so this is code that it has unloaded. */
        if (has_code && heir)
            EMIT(replay->sink, EVENT_CODE_UNLOAD, heir->birth->event.time_ns,
                 .unload = {heir->birth->event.process.id, address, 1});
        if (standing_is_shared_at(standing, address))
            continue;
        if (has_code)
            return;
        heir = heir ? heir : task;
    }
}

/* Here `stack`, like a node's parent, is counted from 1 in the history's. */
static uint32_t *number_of(const struct replay *replay, uint32_t stack)
{
    return &replay->stack_numbers.items[stack ? stack - replay->stacks_before : 0];
}

static uint32_t emit_stack(struct replay *replay, uint32_t stack)
{
    const struct frame_node *nodes = replay->history->stacks.items;
    VEC_GROW_TO(replay->stack_numbers, stack - replay->stacks_before + 1);
    for (uint32_t at = stack; at && !*number_of(replay, at); at = nodes[at - 1].parent)
        VEC_PUSH(replay->path, at);
    while (replay->path.count) {
        uint32_t at = replay->path.items[--replay->path.count];
        const struct frame_node *node = &nodes[at - 1];
        if (node->parent)
            pick_code(replay, node->process, node->address);
        else
            emit_task(replay, process_of(replay->history, node->process));
        EMIT(replay->sink, EVENT_STACK, 0,
             .stack = {*number_of(replay, node->parent), node->root, node->address});
        *number_of(replay, at) = ++replay->stack_count;
    }
    return *number_of(replay, stack);
}

static void emit_sample(struct replay *replay, struct recent_sample sample)
{
    emit_thread(replay, sample.event.thread);
    sample.event.stack = emit_stack(replay, sample.event.stack);
    EMIT(replay->sink, EVENT_SAMPLE, sample.time_ns, .sample = sample.event);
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

static void emit_recent(struct replay *replay, bool with_bytes)
{
    const struct history *history = replay->history;
    VEC_FOR (recent, history->events)
        prepare_for(replay, &recent->kept->event);
    standing_emit(&replay->pick, with_bytes, replay->sink);
    VEC_FOR (recent, history->events)
        if (is_wanted(history, &recent->kept->event, with_bytes))
            replay->sink->emit(replay->sink, &recent->kept->event);
}

struct profile *history_profile(struct history *history, uint64_t now_ns, bool with_bytes)
{
    struct profile_builder *builder = profile_builder_new();
    struct event_sink *sink = profile_builder_sink(builder);
    CLEANUP(replay_clear) struct replay replay = replay_of(history, sink, now_ns);
    VEC_FOR (sample, history->samples)
        emit_sample(&replay, *sample);
    emit_recent(&replay, with_bytes);
    EMIT(sink, EVENT_SAMPLES_LOST, 0, .lost_count = history->lost_samples);
    EMIT(sink, EVENT_END, now_ns, );
    return profile_builder_finish(builder);
}

static void introduce_thread(struct call_excerpt *calls, uint32_t id)
{
    emit_thread(CONTAINER_OF(calls, struct replay, calls), id);
}

struct replay *replay_open(struct history *history, struct event_sink *sink, uint64_t now_ns,
                           bool is_whole)
{
    struct replay *replay = xmalloc(sizeof *replay);
    *replay = replay_of(history, sink, now_ns);
    replay->is_whole = is_whole;
    if (is_whole)
        replay->calls = call_excerpt_of(&history->calls, sink, now_ns, introduce_thread);
    emit_recent(replay, false);
    VEC_PUSH(history->replays, replay);
    return replay;
}

void replay_close(struct replay *replay)
{
    struct history *history = replay->history;
    VEC_FOR (each, history->replays)
        if (*each == replay)
            *each = history->replays.items[--history->replays.count];
    replay_clear(replay);
    free(replay);
}

static void take(struct replay *replay, const struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE: {
        struct recent_sample sample = {event->time_ns, event->sample};
        sample.event.stack += replay->stacks_before = replay->history->old_stack_count;
        emit_sample(replay, sample);
        return;
    }
    case EVENT_FORGET_STACKS:
        replay->stack_numbers.count = replay->stack_count = 0;
        u64map_free(&replay->picked_places);
        break;
    case EVENT_THREAD:
        if (!u64map_get(&replay->told_threads, event->thread.id))
            return;
        break;
    case EVENT_MAPPING:
    case EVENT_CODE_LOAD:
    case EVENT_CODE_MOVE:
    case EVENT_CODE_UNLOAD:
        prepare_for(replay, event);
        break;
    case EVENT_SAMPLES_LOST:
    case EVENT_NOTE:
        break;
    default:
        if (!replay->is_whole || call_excerpt_take(&replay->calls, event) ||
            event_process(event) == NO_ID)
            return;
        prepare_for(replay, event);
        if (event->kind == EVENT_CODE_PATCH)
            pick_code(replay, event->patch.process, event->patch.address);
        break;
    }
    replay->sink->emit(replay->sink, event);
}

void replays_take(const struct history *history, const struct event *event)
{
    VEC_FOR (each, history->replays) {
        take(*each, event);
        standing_emit(&(*each)->pick, false, (*each)->sink);
    }
}
