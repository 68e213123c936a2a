/* Passes on each file's events with the numbers and times of the whole. */
#include "base/progress.h"
#include "formats/merge/internal.h"

/* A source numbers its names and paths in order, so a higher number is damage. */
enum { MAX_CALL_ID = 1 << 28 };

struct relay {
    struct event_sink sink;
    struct merge *merge;
    const struct merged_file *file;
    struct u64map processes, threads, modules; /* To the merged numbers, plus 1. */
    uint32_t names_before, paths_before;
    struct u64map unspent_ns; /* For each thread: sampled time that is not yet a sample, plus 1. */
};

static uint32_t renumber(struct u64map *numbers, uint32_t id, uint32_t *count)
{
    uint64_t *number = u64map_slot(numbers, id);
    *number = *number ? *number : ++*count;
    return (uint32_t)(*number - 1);
}

static uint32_t process_number(struct relay *relay, uint32_t id)
{
    const struct surveyed_process *process = merged_file_process(relay->file, id);
    if (!process) /* Its file is still being written. */
        return renumber(&relay->processes, id, &relay->merge->process_count);
    return (process->host ? process->host : process)->merged_id;
}

static void renumber_thread(struct relay *relay, uint32_t *id)
{
    *id = renumber(&relay->threads, *id, &relay->merge->thread_count);
}

static void renumber_module(struct relay *relay, uint32_t *id)
{
    *id = renumber(&relay->modules, *id, &relay->merge->module_count);
}

/* 0 and NO_ID mean none and lost. */
static void move_up(uint32_t *id, uint32_t before, uint32_t *count)
{
    if (*id > MAX_CALL_ID || *id >= NO_ID - before) {
        *id = NO_ID;
    } else if (*id) {
        *id += before;
        *count = MAX(*count, *id);
    }
}

static void renumber_name(struct relay *relay, uint32_t *id)
{
    move_up(id, relay->names_before, &relay->merge->name_count);
}

static void renumber_path(struct relay *relay, uint32_t *id)
{
    move_up(id, relay->paths_before, &relay->merge->path_count);
}

static void renumber_call_event(struct relay *relay, struct event *event)
{
    switch (event->kind) {
    case EVENT_CALL_NAME:
        renumber_name(relay, &event->call_name.id);
        break;
    case EVENT_CALL_PATH:
        renumber_path(relay, &event->call_path.id);
        renumber_path(relay, &event->call_path.parent);
        renumber_name(relay, &event->call_path.name);
        renumber_thread(relay, &event->call_path.thread);
        break;
    case EVENT_CALL_COUNTS:
        renumber_path(relay, &event->call_counts.path);
        break;
    case EVENT_CALL_THREAD:
        renumber_thread(relay, &event->call_thread.thread);
        renumber_path(relay, &event->call_thread.origin);
        event->call_thread.start_ns = shifted_ns(relay->file, event->call_thread.start_ns);
        event->call_thread.end_ns = shifted_ns(relay->file, event->call_thread.end_ns);
        break;
    case EVENT_CALL_MOMENT:
        renumber_path(relay, &event->innermost_path);
        break;
    case EVENT_FOLDED_TOTAL:
        renumber_thread(relay, &event->folded_total.thread);
        renumber_name(relay, &event->folded_total.name);
        break;
    case EVENT_ALLOCATIONS:
        renumber_path(relay, &event->allocations.path);
        renumber_name(relay, &event->allocations.type);
        break;
    case EVENT_DEALLOCATIONS:
        renumber_thread(relay, &event->deallocations.thread);
        renumber_name(relay, &event->deallocations.type);
        break;
    case EVENT_GC:
        renumber_thread(relay, &event->gc.thread);
        break;
    default:
        break;
    }
}

/* How many samples of the whole some of this file's are. The remainder is carried over, so each
 * thread's time is right to one period. It starts anywhere, so that short threads even out. */
static uint64_t rescale(struct relay *relay, uint32_t thread, uint64_t count)
{
    uint64_t from_ns = relay->file->period_ns, to_ns = relay->merge->period_ns;
    if (from_ns == to_ns || !from_ns || !to_ns)
        return count;
    uint64_t *unspent_ns = u64map_slot(&relay->unspent_ns, thread);
    __uint128_t time_ns =
        (__uint128_t)count * from_ns + (*unspent_ns ? *unspent_ns - 1 : hash_u64(thread) % to_ns);
    *unspent_ns = (uint64_t)(time_ns % to_ns) + 1;
    return (uint64_t)(time_ns / to_ns);
}

/* Where several files tell of a process, a tid is one thread in all of them. */
static void share_thread(struct relay *relay, const struct thread_event *thread)
{
    struct merge *merge = relay->merge;
    if (!thread->tid || u64map_get(&relay->threads, thread->id))
        return;
    uint64_t *shared =
        u64map_slot(&merge->shared_threads, key_of_pair(thread->process, thread->tid));
    *shared = *shared ? *shared : ++merge->thread_count;
    *u64map_slot(&relay->threads, thread->id) = *shared;
}

/* Returns false for what another file tells of the process. */
static bool renumber_process(struct relay *relay, struct event *event)
{
    uint32_t *field = event_process_field(event);
    if (!field)
        return true;
    const struct surveyed_process *process = merged_file_process(relay->file, *field);
    *field = process_number(relay, *field);
    if (process && event->kind == EVENT_THREAD && (process->host || process->has_guests))
        share_thread(relay, &event->thread);
    uint64_t mark = process && process->host ? event_mark(event) : 0;
    return !mark || u64map_get_pointer(&process->host->tellers, mark) == relay->file;
}

static void lose_code_of_each_process(struct relay *relay)
{
    VEC_FOR (process, relay->file->processes)
        EMIT(relay->merge->sink, EVENT_CODE_LOST, 0,
             .lost_process = process_number(relay, process->id));
}

/* Returns how often to pass it on. */
static uint64_t translate(struct relay *relay, struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        renumber_thread(relay, &event->sample.thread);
        return rescale(relay, event->sample.thread, 1);
    case EVENT_SAMPLES_LOST:
        event->lost_count = rescale(relay, NO_ID, event->lost_count);
        break;
    case EVENT_STACK:
        if (!event->stack.parent)
            event->stack.address = process_number(relay, (uint32_t)event->stack.address);
        break;
    case EVENT_RECORDING:
    case EVENT_PROCESS:
        return 0;
    case EVENT_NOTE:
        return string_pool_admit(&relay->merge->notes, event->note.text, SIZE_MAX);
    case EVENT_THREAD:
        renumber_thread(relay, &event->thread.id);
        break;
    case EVENT_MODULE:
        renumber_module(relay, &event->module.id);
        break;
    case EVENT_SYMBOL:
        renumber_module(relay, &event->symbol.module);
        break;
    case EVENT_NATIVE_CODE:
        renumber_module(relay, &event->native.module);
        break;
    case EVENT_MAPPING:
        renumber_module(relay, &event->mapping.module);
        break;
    case EVENT_CODE_LOAD:
        event->load.earliest_ns = shifted_ns(relay->file, event->load.earliest_ns);
        break;
    case EVENT_CODE_LOST:
        if (event->lost_process != NO_ID)
            break;
        lose_code_of_each_process(relay);
        return 0;
    default:
        renumber_call_event(relay, event);
        break;
    }
    return 1;
}

static void pass_on(struct event_sink *sink, const struct event *original)
{
    struct relay *relay = (struct relay *)sink;
    struct event event = *original;
    if (!renumber_process(relay, &event))
        return;
    event.time_ns = shifted_ns(relay->file, event.time_ns);
    for (uint64_t left = translate(relay, &event); left; left--)
        relay->merge->sink->emit(relay->merge->sink, &event);
}

static struct error *relay_file(struct merge *merge, const struct merged_file *file)
{
    PROGRESS("reading %s", path_of(file));
    struct relay relay = {{pass_on},
                          merge,
                          file,
                          .names_before = merge->name_count,
                          .paths_before = merge->path_count};
    struct error *error = source_emit(&file->source, &relay.sink);
    EMIT(merge->sink, EVENT_FORGET_STACKS, 0, );
    u64map_free(&relay.processes);
    u64map_free(&relay.threads);
    u64map_free(&relay.modules);
    u64map_free(&relay.unspent_ns);
    return error;
}

static void define_processes(struct merge *merge, struct merged_file *file)
{
    VEC_FOR (process, file->processes)
        process->merged_id = process->host ? NO_ID : merge->process_count++;
    VEC_FOR (process, file->processes) {
        if (process->host || !process->is_defined)
            continue;
        struct process_event facts = process->facts;
        const struct surveyed_process *parent = merged_file_process(file, facts.forked_from);
        facts.id = process->merged_id;
        facts.forked_from = parent ? parent->merged_id : NO_ID;
        EMIT(merge->sink, EVENT_PROCESS, shifted_ns(file, process->start_ns), .process = facts);
    }
}

/* Guests come first: a gap in a file ends the names of all the code that came before it. */
struct error *merge_relay(struct merge *merge)
{
    VEC_FOR (file, merge->files)
        define_processes(merge, *file);
    VEC_FOR (file, merge->files)
        if (is_guest(*file))
            TRY(relay_file(merge, *file));
    VEC_FOR (file, merge->files)
        if (!is_guest(*file))
            TRY(relay_file(merge, *file));
    return NULL;
}
