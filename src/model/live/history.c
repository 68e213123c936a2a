#include "model/live/history.h"

#include "base/sort.h"
#include "model/live/history_state.h"

#include <errno.h>
#include <signal.h>

enum {
    MAX_RECENT_BYTES = 32 << 20,
    MAX_STANDING_BYTES = 128 << 20,
    /* With what it takes to name them. */
    SAMPLE_BYTES = 256,
    OLD_STACK_BYTES = 64,
};

static void add_task(struct history *history, const struct event *event)
{
    bool is_process = event->kind == EVENT_PROCESS;
    struct u64map *tasks = is_process ? &history->processes : &history->threads;
    uint32_t id = is_process ? event->process.id : event->thread.id;
    struct task *task = u64map_get_pointer(tasks, id);
    if (task) {
        shared_release(&task->birth->shared);
    } else {
        task = xcalloc(1, sizeof *task);
        task->parent =
            process_of(history, is_process ? event->process.forked_from : event->thread.process);
        if (task->parent)
            task->parent->child_count++;
        if (task->parent && is_process)
            task->parent->last_fork_ns = MAX(task->parent->last_fork_ns, event->time_ns);
        u64map_set_pointer(tasks, id, task);
    }
    task->birth = event_keep(event);
    task->active_ns = MAX(event->time_ns, history->horizon_ns);
    if (is_process)
        u64map_set_pointer(&history->latest_of_pid, event->process.pid, task);
}

static bool bears_on_names(enum event_kind kind)
{
    return kind == EVENT_PROCESS || kind == EVENT_MAPPING || kind == EVENT_CODE_LOAD ||
           kind == EVENT_CODE_MOVE || kind == EVENT_CODE_UNLOAD;
}

static void add_recent(struct history *history, const struct event *event)
{
    struct task *process = process_of(history, event->kind == EVENT_PROCESS ? event->process.id
                                                                            : event_process(event));
    if (!process)
        return;
    process->active_ns = MAX(process->active_ns, event->time_ns);
    if (event->kind == EVENT_CODE_LOAD)
        process->last_load_ns = MAX(process->last_load_ns, event->time_ns);
    if (history->is_for_replays && !bears_on_names(event->kind))
        return;
    struct kept_event *kept = event_keep(event);
    history->event_bytes += kept->size;
    /* What a child has inherited is older than it is, and must not settle before the fork. */
    uint64_t time_ns = MAX(event->time_ns, process->parent ? process->birth->event.time_ns : 0);
    VEC_PUSH(history->events, (struct recent_event){time_ns, kept});
}

/* The event has no time of its own: it undoes the loads that came before it. */
static void add_code_lost(struct history *history, uint32_t lost)
{
    struct task *process;
    for (size_t at = 0; (process = next_task(&history->processes, &at));) {
        uint32_t id = process->birth->event.process.id;
        if ((lost != NO_ID && lost != id) || !process->last_load_ns)
            continue;
        EMIT(&history->sink, EVENT_CODE_UNLOAD, process->last_load_ns + 1,
             .unload = {id, 0, UINT64_MAX});
        process->last_load_ns = 0;
    }
}

static void add_stack(struct history *history, const struct stack_event *stack)
{
    uint32_t parent = stack->parent ? history->old_stack_count + stack->parent : 0;
    uint32_t process =
        parent ? history->stacks.items[parent - 1].process : (uint32_t)stack->address;
    VEC_PUSH(history->stacks, (struct frame_node){stack->address, parent, process, stack->root});
}

static void add_sample(struct history *history, const struct event *event)
{
    struct recent_sample sample = {event->time_ns, event->sample};
    sample.event.stack += history->old_stack_count;
    if (!history->is_for_replays)
        VEC_PUSH(history->samples, sample);
    struct task *thread = u64map_get_pointer(&history->threads, sample.event.thread);
    if (thread)
        thread->active_ns = MAX(thread->active_ns, event->time_ns);
}

static void add_call_definition(struct history *history, const struct event *event)
{
    uint32_t thread_id =
        event->kind == EVENT_CALL_PATH ? event->call_path.thread : event->call_thread.thread;
    const struct task *thread = u64map_get_pointer(&history->threads, thread_id);
    struct task *process = event->kind == EVENT_CALL_NAME
                               ? process_of(history, event->call_name.process)
                           : thread ? thread->parent
                                    : NULL;
    if (!process || !history->is_for_replays)
        return;
    process->has_calls = true;
    call_ledger_add(&history->calls, process->birth->event.process.id, event);
}

static void add_event(struct event_sink *sink, const struct event *event)
{
    struct history *history = (struct history *)sink;
    switch (event->kind) {
    case EVENT_RECORDING:
    case EVENT_MODULE:
    case EVENT_SYMBOL:
        if (!history->is_for_replays)
            VEC_PUSH(history->lasting, event_keep(event));
        break;
    case EVENT_CALL_NAME:
    case EVENT_CALL_PATH:
    case EVENT_CALL_THREAD:
        add_call_definition(history, event);
        break;
    case EVENT_NOTE:
        VEC_PUSH(history->lasting, event_keep(event));
        break;
    case EVENT_PROCESS:
        add_task(history, event);
        add_recent(history, event);
        break;
    case EVENT_THREAD:
        add_task(history, event);
        break;
    case EVENT_CODE_LOST:
        add_code_lost(history, event->lost_process);
        break;
    case EVENT_STACK:
        add_stack(history, &event->stack);
        break;
    case EVENT_FORGET_STACKS:
        history->old_stack_count = (uint32_t)history->stacks.count;
        VEC_PUSH(history->stack_table_ends, history->old_stack_count);
        break;
    case EVENT_SAMPLE:
        add_sample(history, event);
        break;
    case EVENT_SAMPLES_LOST:
        history->lost_samples += event->lost_count;
        break;
    default:
        add_recent(history, event);
        break;
    }
    replays_take(history, event);
}

bool task_is_running(uint32_t id)
{
    return kill((pid_t)id, 0) == 0 || errno == EPERM;
}

struct history *history_new(bool (*is_running)(uint32_t id))
{
    struct history *history = xmalloc(sizeof *history);
    *history = (struct history){{add_event}, .is_running = is_running};
    return history;
}

struct history *history_new_for_replays(bool (*is_running)(uint32_t id))
{
    struct history *history = history_new(is_running);
    history->is_for_replays = true;
    return history;
}

struct event_sink *history_sink(struct history *history)
{
    return &history->sink;
}

static size_t recent_bytes(const struct history *history)
{
    return history->event_bytes + history->samples.count * SAMPLE_BYTES +
           (size_t)history->old_stack_count * OLD_STACK_BYTES;
}

bool history_is_full(const struct history *history)
{
    return recent_bytes(history) > MAX_RECENT_BYTES;
}

size_t history_bytes(const struct history *history)
{
    return recent_bytes(history) + history->account.bytes +
           (history->processes.count + history->threads.count) * sizeof(struct task);
}

/* A buffered announcement can come after the forks that its code was there for. */
static void bequeath(struct history *history, const struct task *owner, struct kept_event *kept)
{
    const struct code_load_event *load = &kept->event.load;
    uint64_t earliest_ns = load->is_undated ? load->earliest_ns : kept->event.time_ns;
    struct task *process;
    for (size_t at = 0;
         earliest_ns < owner->last_fork_ns && (process = next_task(&history->processes, &at));) {
        const struct task *child = process;
        while (child && child->parent != owner)
            child = child->parent;
        if (child && process->is_settled && earliest_ns < child->birth->event.time_ns &&
            !standing_has_code_at(&process->standing, load->address))
            standing_apply(&process->standing, &history->account, kept);
    }
}

static void settle_event(struct history *history, struct kept_event *kept)
{
    const struct event *event = &kept->event;
    struct task *process = process_of(history, event->kind == EVENT_PROCESS ? event->process.id
                                                                            : event_process(event));
    if (!process->is_settled && process->parent)
        process->standing = standing_copy(&process->parent->standing);
    process->is_settled = true;
    standing_apply(&process->standing, &history->account, kept);
    if (event->kind == EVENT_CODE_LOAD)
        bequeath(history, process, kept);
    history->event_bytes -= kept->size;
    shared_release(&kept->shared);
}

static void settle_events(struct history *history)
{
    AUTO(vec) VEC(struct recent_event) old = {0};
    size_t kept = 0;
    VEC_FOR (event, history->events) {
        if (event->time_ns < history->horizon_ns)
            VEC_PUSH(old, *event);
        else
            history->events.items[kept++] = *event;
    }
    history->events.count = kept;
    VEC_SORT_BY(old, .time_ns);
    VEC_FOR (event, old)
        settle_event(history, event->kept);
}

static void forget_samples(struct history *history)
{
    size_t kept = 0;
    uint32_t lowest = history->old_stack_count + 1;
    VEC_FOR (sample, history->samples) {
        if (sample->time_ns < history->horizon_ns)
            continue;
        lowest = MIN(lowest, sample->event.stack);
        history->samples.items[kept++] = *sample;
    }
    history->samples.count = kept;

    /* Stacks go when no sample is left of those that came before the source forgot them. */
    uint32_t dropped = 0;
    VEC_FOR (end, history->stack_table_ends)
        dropped = *end < lowest ? *end : dropped;
    if (!dropped)
        return;
    kept = 0;
    VEC_FOR (end, history->stack_table_ends)
        if (*end > dropped)
            history->stack_table_ends.items[kept++] = *end - dropped;
    history->stack_table_ends.count = kept;
    history->stacks.count -= dropped;
    history->old_stack_count -= dropped;
    memmove(history->stacks.items, history->stacks.items + dropped,
            history->stacks.count * sizeof *history->stacks.items);
    VEC_FOR (stack, history->stacks)
        stack->parent -= stack->parent ? dropped : 0;
    VEC_FOR (sample, history->samples)
        sample->event.stack -= dropped;
}

static void free_task(struct task *task)
{
    standing_free(&task->standing);
    shared_release(&task->birth->shared);
    free(task);
}

static bool is_gone(const struct history *history, const struct task *task)
{
    const struct event *birth = &task->birth->event;
    const struct task *process = birth->kind == EVENT_THREAD ? task->parent : task;
    if (!process ||
        u64map_get_pointer(&history->latest_of_pid, process->birth->event.process.pid) != process)
        return true;
    /* The calls of a thread can be read long after its end. */
    bool lasts_as_process = process == task || process->has_calls;
    return !history->is_running(lasts_as_process ? process->birth->event.process.pid
                                                 : birth->thread.tid);
}

/* The recorder hears of an end later than we do, so a task is kept for one more round. */
static void forget_tasks(struct history *history, struct u64map *tasks)
{
    AUTO(vec) VEC(struct task *) gone = {0};
    struct task *task;
    for (size_t at = 0; (task = next_task(tasks, &at));) {
        bool was_gone = task->is_gone;
        task->is_gone =
            !task->child_count && task->active_ns < history->horizon_ns && is_gone(history, task);
        if (was_gone && task->is_gone)
            VEC_PUSH(gone, task);
    }
    for (size_t i = 0; i < gone.count; i++) {
        task = gone.items[i];
        const struct event *birth = &task->birth->event;
        bool is_process = birth->kind == EVENT_PROCESS;
        u64map_remove(tasks, is_process ? birth->process.id : birth->thread.id);
        if (is_process && u64map_get_pointer(&history->latest_of_pid, birth->process.pid) == task)
            u64map_remove(&history->latest_of_pid, birth->process.pid);
        if (task->parent)
            task->parent->child_count--;
        if (task->has_calls)
            call_ledger_forget(&history->calls, birth->process.id);
        free_task(task);
    }
}

/* A JIT that takes fresh addresses and tells of no unloads would fill any amount of memory. */
static void limit_standing_code(struct history *history)
{
    enum { STEPS = 8 };
    if (history->account.bytes <= MAX_STANDING_BYTES)
        return;
    uint64_t from_ns = MIN(history->unused_before_ns, history->horizon_ns);
    for (uint64_t step = 1; step <= STEPS && history->account.bytes > MAX_STANDING_BYTES * 3 / 4;
         step++) {
        history->unused_before_ns = from_ns + (history->horizon_ns - from_ns) / STEPS * step;
        struct task *process;
        for (size_t at = 0; (process = next_task(&history->processes, &at));)
            standing_drop_unused(&process->standing, history->unused_before_ns);
    }
    if (!history->has_dropped_code)
        emit_note(&history->sink, NOTE_WARNING,
                  "the names of the live code take more than %d MiB; those that have not run for "
                  "longest are forgotten",
                  MAX_STANDING_BYTES >> 20);
    history->has_dropped_code = true;
}

static void forget_lasting(struct history *history)
{
    VEC_FOR (kept, history->lasting)
        shared_release(&(*kept)->shared);
    VEC_FREE(history->lasting);
}

void history_settle(struct history *history, uint64_t horizon_ns)
{
    if (history->is_for_replays) /* A note is about its own time. */
        forget_lasting(history);
    history->horizon_ns = horizon_ns;
    history->unused_before_ns = history->unused_before_ns ? history->unused_before_ns : horizon_ns;
    settle_events(history);
    forget_samples(history);
    forget_tasks(history, &history->threads);
    forget_tasks(history, &history->processes);
    limit_standing_code(history);
}

static void free_tasks(struct u64map *tasks)
{
    struct task *task;
    for (size_t at = 0; (task = next_task(tasks, &at));)
        free_task(task);
    u64map_free(tasks);
}

void history_free(struct history *history)
{
    forget_lasting(history);
    call_ledger_forget(&history->calls, NO_ID);
    VEC_FOR (event, history->events)
        shared_release(&event->kept->shared);
    free_tasks(&history->threads);
    free_tasks(&history->processes);
    u64map_free(&history->latest_of_pid);
    VEC_FREE(history->replays);
    VEC_FREE(history->events);
    VEC_FREE(history->samples);
    VEC_FREE(history->stacks);
    VEC_FREE(history->stack_table_ends);
    free(history);
}
