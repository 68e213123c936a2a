/* The processes and threads of a replay. The profile hears only of those that it needs, since a
 * recording of a whole machine has hundreds that never ran. */
#include "record/replay/jit.h"

#include <elf.h>
#include <stdio.h>

static void set_name(char to[THREAD_NAME_BYTES], const char *name)
{
    snprintf(to, THREAD_NAME_BYTES, "%s", name);
}

static struct replayed_process *find_process(const struct replay *replay, int pid)
{
    return u64map_get_pointer(&replay->processes, (uint32_t)pid);
}

static struct replayed_thread *find_thread(const struct replay *replay, int tid)
{
    return u64map_get_pointer(&replay->threads, (uint32_t)tid);
}

static void drop_caches(struct replayed_process *process)
{
    unwinder_free(TAKE(process->unwinder));
    u64map_free(&process->addresses);
}

static struct replayed_process *start_process(struct replay *replay, int pid, uint64_t start_ns,
                                              const char *name)
{
    struct replayed_process *process = xmalloc(sizeof *process);
    *process = (struct replayed_process){.memory = {jit_read_memory, .is_frozen = true},
                                         .id = NO_ID,
                                         .pid = pid,
                                         .start_ns = start_ns,
                                         .earlier = find_process(replay, pid)};
    set_name(process->name, name);
    if (process->earlier)
        drop_caches(process->earlier);
    VEC_PUSH(replay->all_processes, process);
    u64map_set_pointer(&replay->processes, (uint32_t)pid, process);
    return process;
}

static void free_thread(struct replayed_thread *thread)
{
    if (!thread)
        return;
    thread_history_free(&thread->history);
    VEC_FREE(thread->last_frames);
    free(thread);
}

static struct replayed_thread *start_thread(struct replay *replay, struct replayed_process *process,
                                            int tid, const char *name)
{
    struct replayed_thread *thread = xmalloc(sizeof *thread);
    *thread = (struct replayed_thread){.process = process, .id = NO_ID, .tid = tid};
    set_name(thread->name, name);
    free_thread(find_thread(replay, tid));
    u64map_set_pointer(&replay->threads, (uint32_t)tid, thread);
    return thread;
}

static struct replayed_process *process_of(struct replay *replay, int pid)
{
    struct replayed_process *process = find_process(replay, pid);
    return process ? process : start_process(replay, pid, 0, pid ? "" : "swapper");
}

struct replayed_thread *replay_thread(struct replay *replay, const struct perf_record *record)
{
    struct replayed_process *process = process_of(replay, record->pid);
    struct replayed_thread *thread = find_thread(replay, record->tid);
    return thread && thread->process == process
               ? thread
               : start_thread(replay, process, record->tid, process->name);
}

static uint16_t machine_of(const struct replay *replay)
{
    const char *name = replay->data.architecture;
    return replay->is_of_our_machine_kind ? JBI_MACHINE
           : strcmp(name, "x86_64") == 0  ? EM_X86_64
           : strcmp(name, "aarch64") == 0 ? EM_AARCH64
                                          : EM_NONE;
}

static void report_process(struct replay *replay, const struct replayed_process *process)
{
    EMIT(replay->session.sink, EVENT_PROCESS, process->start_ns,
         .process = {process->id, (uint32_t)process->pid,
                     process->forked_from ? process->forked_from->id : NO_ID, machine_of(replay),
                     process->name});
}

uint32_t replay_process_id(struct replay *replay, struct replayed_process *process)
{
    if (process->id != NO_ID)
        return process->id;
    AUTO(vec) VEC(struct replayed_process *) line = {0};
    for (struct replayed_process *at = process; at && at->id == NO_ID; at = at->forked_from)
        VEC_PUSH(line, at);
    while (line.count) {
        struct replayed_process *eldest = line.items[--line.count];
        eldest->id = replay->session.process_count++;
        report_process(replay, eldest);
    }
    return process->id;
}

static void report_thread(struct replay *replay, const struct replayed_thread *thread)
{
    uint32_t process = replay_process_id(replay, thread->process);
    EMIT(replay->session.sink, EVENT_THREAD, 0,
         .thread = {thread->id, process, (uint32_t)thread->tid, thread->name});
}

uint32_t replay_thread_id(struct replay *replay, struct replayed_thread *thread)
{
    if (thread->id == NO_ID) {
        thread->id = replay->session.thread_count++;
        report_thread(replay, thread);
    }
    return thread->id;
}

void replay_report_mapping(struct replay *replay, struct replayed_process *process,
                           const struct mapping *mapping)
{
    session_report_module(&replay->session, mapping->binary);
    session_report_mapping(&replay->session, &process->reported_mappings,
                           replay_process_id(replay, process), mapping);
}

void replay_take_name(struct replay *replay, const struct perf_record *record)
{
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        start_process(replay, record->pid, record->time_ns, record->name);
    struct replayed_thread *thread = replay_thread(replay, record);
    struct replayed_process *process = thread->process;
    set_name(thread->name, record->name);
    if (thread->id != NO_ID)
        report_thread(replay, thread);
    /* Before Linux 3.16, an exec looks like any other change of name. */
    if (record->pid != record->tid || (replay->marks_execs && process->start_ns))
        return;
    set_name(process->name, record->name);
    if (process->id != NO_ID)
        report_process(replay, process);
}

void replay_take_fork(struct replay *replay, const struct perf_record *record)
{
    /* perf makes up forks for the tasks that it finds, and lists their mappings itself. */
    if (!record->time_ns || record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return;
    struct replayed_process *parent = process_of(replay, record->parent_pid), *process = parent;
    if (record->pid != record->parent_pid) {
        process = start_process(replay, record->pid, record->time_ns, parent->name);
        jit_catch_up(replay, parent, record->time_ns);
        address_space_fork(&process->space, &parent->space);
        process->has_generated_code = parent->has_generated_code;
        process->forked_from = parent->has_generated_code ? parent : NULL;
    }
    const struct replayed_thread *creator = find_thread(replay, record->parent_tid);
    start_thread(replay, process, record->tid, creator ? creator->name : process->name);
}

/* A task can be sampled after this record, on its way out, so it stays known. */
void replay_take_exit(struct replay *replay, const struct perf_record *record)
{
    struct replayed_thread *thread = find_thread(replay, record->tid);
    if (!thread)
        return;
    thread_history_free(&thread->history);
    thread->history = (struct thread_history){0};
    VEC_FREE(thread->last_frames);
    if (record->pid == record->tid)
        drop_caches(thread->process);
}

void replay_drop_caches(struct replay *replay)
{
    VEC_FOR (process, replay->all_processes)
        drop_caches(*process);
}

void replay_free_tasks(struct replay *replay)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&replay->threads, &at));)
        free_thread((struct replayed_thread *)entry->value);
    VEC_FOR (slot, replay->all_processes) {
        address_space_free(&(*slot)->space);
        u64map_free(&(*slot)->reported_mappings);
        free(*slot);
    }
    VEC_FREE(replay->all_processes);
    u64map_free(&replay->threads);
    u64map_free(&replay->processes);
}
