#include "record/tracker.h"

#include "base/clock.h"
#include "record/announced/announcements.h"
#include "record/calls/collector.h"
#include "record/calls/switch.h"
#include "record/calls/traced_file.h"
#include "record/descriptors.h"
#include "record/thread_samples.h"

#include <inttypes.h>
#include <signal.h>

/* A new file has no use for the stacks of the last, so it leaves far fewer. */
enum { MAX_STACKS = 300000, MAX_STACKS_BETWEEN_FILES = 20000 };

struct recorded_thread {
    struct recorded_process *process;
    int tid;
    uint32_t id; /* NO_ID until it has a sample. */
    char name[THREAD_NAME_BYTES];
    struct thread_samples samples;
    uint64_t sbcl_checked_ns;
};

struct tracker {
    struct session session;
    struct observations *queue;
    struct u64map processes, threads; /* The live ones, by pid and by tid. */
    struct stack_table stacks;
    uint64_t round, begin_ns, end_ns;
    uint64_t unsampled_threads; /* That have ended under perf events. */
    bool has_lost_changes;
};

struct tracker *tracker_new(struct event_sink *sink, const struct hints *hints,
                            struct observations *queue)
{
    struct tracker *tracker = xcalloc(1, sizeof *tracker);
    session_init(&tracker->session, sink, hints);
    tracker->queue = queue;
    tracker->stacks.sink = sink;
    tracker->end_ns = UINT64_MAX;
    return tracker;
}

void tracker_list_only(struct tracker *tracker)
{
    tracker->session.lists_only = true;
}

void tracker_name_at_once(struct tracker *tracker)
{
    session_report_deferred(&tracker->session);
}

void tracker_signal_job(const struct tracker *tracker, int pid, int number)
{
    int group = getpgid(pid);
    kill(pid, number);
    const struct u64map_entry *entry;
    for (size_t at = 0; group > 0 && (entry = u64map_next(&tracker->processes, &at));)
        if ((int)entry->key != pid && getpgid((int)entry->key) == group)
            kill((int)entry->key, number);
}

void tracker_read_debug_info(struct tracker *tracker, enum debug_info_choice choice,
                             uint64_t period_ns)
{
    tracker->session.debug_info = choice;
    tracker->session.period_ns = period_ns;
}

void tracker_give_hints(struct tracker *tracker)
{
    tracker->session.gives_hints = true;
}

void tracker_withdraw_hints(struct tracker *tracker)
{
    tracker->session.gives_hints = tracker->session.calls.may_switch_on = false;
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));) {
        postgres_switch_back((struct recorded_process *)entry->value);
        calls_switch_off((struct recorded_process *)entry->value);
    }
}

void tracker_begin(struct tracker *tracker, uint64_t time_ns)
{
    tracker->begin_ns = time_ns;
    tracker->session.is_recording = true;
    observations_take_lost(tracker->queue);
    stale_maps_survey(&tracker->session.stale_maps);
}

void tracker_collect_calls(struct tracker *tracker, uint32_t mode)
{
    calls_begin(&tracker->session, mode, tracker->begin_ns);
}

void tracker_end(struct tracker *tracker, uint64_t time_ns)
{
    tracker->end_ns = time_ns;
    tracker->session.duration_ns = time_ns - tracker->begin_ns;
}

struct recorded_process *tracker_process(const struct tracker *tracker, int pid)
{
    return u64map_get_pointer(&tracker->processes, (uint64_t)pid);
}

static struct recorded_thread *find_thread(const struct tracker *tracker, int tid)
{
    return u64map_get_pointer(&tracker->threads, (uint64_t)tid);
}

static void remove_thread(struct tracker *tracker, struct recorded_thread *thread)
{
    thread->process->thread_count--;
    thread->process->has_lost_live_tid |= thread->tid == thread->process->live_tid;
    u64map_remove(&tracker->threads, (uint64_t)thread->tid);
    thread_samples_free(&thread->samples, &tracker->stacks);
    free(thread);
}

static void check_descriptors(struct tracker *tracker)
{
    if (descriptors_are_short())
        session_note_lack_of_descriptors(&tracker->session);
}

static void end_process(struct tracker *tracker, struct recorded_process *process, bool is_exec)
{
    check_descriptors(tracker); /* While it still has its own. */
    struct recorded_thread *leader = find_thread(tracker, process->pid);
    if (leader && leader->process == process)
        remove_thread(tracker, leader);
    /* Removing an entry moves others, so go round until none is left. */
    for (size_t at = 0; process->thread_count;) {
        const struct u64map_entry *entry = u64map_next(&tracker->threads, &at);
        if (!entry)
            at = 0;
        else if (((struct recorded_thread *)entry->value)->process == process)
            remove_thread(tracker, (struct recorded_thread *)entry->value);
    }
    announcements_last_look(process, is_exec);
    code_watch_last_look(process, !is_exec);
    u64map_remove(&tracker->processes, (uint64_t)process->pid);
    shared_release(&process->shared);
}

static struct recorded_thread *add_thread(struct tracker *tracker, struct recorded_process *process,
                                          int tid, const char *name)
{
    struct recorded_thread *thread = find_thread(tracker, tid);
    if (thread) /* We missed its end. */
        remove_thread(tracker, thread);
    thread = xmalloc(sizeof *thread);
    *thread = (struct recorded_thread){.process = process, .tid = tid, .id = NO_ID};
    memcpy(thread->name, name, sizeof thread->name);
    process->thread_count++;
    u64map_set_pointer(&tracker->threads, (uint64_t)tid, thread);
    return thread;
}

static struct recorded_process *start_process(struct tracker *tracker,
                                              const struct observation *birth, int parent_pid)
{
    struct recorded_process *process =
        process_new(&tracker->session, birth, tracker_process(tracker, parent_pid));
    struct recorded_process *earlier = tracker_process(tracker, birth->pid);
    if (earlier) {
        calls_last_look(earlier, CALLS_END_PROCESS, birth->time_ns);
        end_process(tracker, earlier, birth->kind == OBSERVED_EXEC);
    }
    u64map_set_pointer(&tracker->processes, (uint64_t)birth->pid, process);
    return process;
}

struct recorded_process *tracker_adopt(struct tracker *tracker, const struct adoption *adoption)
{
    struct recorded_process *process = process_adopt(&tracker->session, adoption);
    u64map_set_pointer(&tracker->processes, (uint64_t)process->pid, process);
    return process;
}

void tracker_adopt_thread(struct tracker *tracker, struct recorded_process *process, int tid,
                          const char name[THREAD_NAME_BYTES])
{
    add_thread(tracker, process, tid, name);
}

/* If the records of its birth were lost, /proc makes up for them. */
static struct recorded_thread *thread_of(struct tracker *tracker, const struct observation *seen)
{
    struct recorded_thread *thread = find_thread(tracker, seen->tid);
    if (thread && thread->process->pid == seen->pid)
        return thread;
    struct observation birth = {OBSERVED_EXEC, seen->time_ns, seen->pid, seen->tid, .name = ""};
    proc_read_name(seen->tid, birth.name);
    struct recorded_process *process = tracker_process(tracker, seen->pid);
    if (!process) {
        process = start_process(tracker, &birth, 0);
        proc_observe_mappings(seen->pid, seen->time_ns, tracker->queue);
    }
    return add_thread(tracker, process, seen->tid, birth.name);
}

static void report_thread(struct tracker *tracker, const struct recorded_thread *thread)
{
    EMIT(tracker->session.sink, EVENT_THREAD, 0,
         .thread = {thread->id, thread->process->id, (uint32_t)thread->tid, thread->name});
}

static void give_row(struct tracker *tracker, struct recorded_thread *thread)
{
    struct thread_rows *rows = &thread->process->thread_rows;
    bool is_new;
    thread->id = thread_rows_take(rows, thread->tid, ROW_FOR_SAMPLES,
                                  &tracker->session.thread_count, &is_new);
    if (!is_new)
        return;
    report_thread(tracker, thread);
    if (tracker->session.is_recording && process_has_pid_namespace(thread->process))
        thread_rows_learn_inner_tid(rows, thread->tid);
}

static struct unwound_stack unwind(struct recorded_thread *thread,
                                   const struct observed_sample *sample)
{
    const struct jbi_registers *registers = &sample->user.registers;
    /* In the midst of an exec or an exit, the kernel's frames are all that a thread has. */
    if (sample->kernel_frame_count &&
        (!registers->known ||
         !address_space_mapping_at(&thread->process->space, registers->value[JBI_PC])))
        return (struct unwound_stack){.root = ROOT_THREAD};
    sbcl_name_callers(thread->process, &sample->user);
    thread->samples.history.is_of_main_thread = thread->tid == thread->process->pid;
    return unwinder_walk(thread->process->unwinder, &thread->samples.history, &sample->user);
}

/* Bounds the memory of a long recording, here and in the writer. */
static void trim_stacks(struct tracker *tracker, size_t most)
{
    if (tracker->stacks.stacks.count < most)
        return;
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->threads, &at));)
        thread_samples_flush(&((struct recorded_thread *)entry->value)->samples, &tracker->stacks);
    stack_table_forget(&tracker->stacks);
}

struct unwound_stack tracker_take_sample(struct tracker *tracker, const struct observation *seen)
{
    struct recorded_thread *thread = thread_of(tracker, seen);
    if (thread->process->has_lost_live_tid && thread->process->live_tid)
        process_reach_through(thread->process, thread->tid);
    if (thread->id == NO_ID)
        give_row(tracker, thread);
    const struct observed_sample *sample = &seen->sample;
    trim_stacks(tracker, MAX_STACKS);
    struct taken_sample taken = {
        .event = {.thread = thread->id, .is_waiting = sample->is_waiting},
        .time_ns = seen->time_ns,
        .count = 1 + (uint64_t)sample->extra_periods,
        .process = thread->process->id,
        .user = unwind(thread, sample),
        .kernel_frames = sample->kernel_frames,
        .kernel_frame_count = sample->kernel_frame_count,
    };
    sbcl_name_frames(thread->process, &taken.user, seen->time_ns, &thread->sbcl_checked_ns);
    for (size_t i = 0; i < taken.kernel_frame_count; i++)
        process_report_kernel(thread->process, kernel_frame_address(&taken, i));
    if (taken.user.wants_haste && tracker->queue)
        observations_want_whole_stacks(tracker->queue, seen->time_ns + NS_PER_S / 4);
    if (taken.user.is_perishable)
        tracker->session.stir_ns = seen->time_ns;
    if (taken.user.wants_haste)
        tracker->session.haste_ns = seen->time_ns;
    thread_samples_add(&thread->samples, &tracker->stacks, &taken);
    process_count_sample(thread->process, &taken.user);
    code_watch_take_sample(thread->process, &taken.user, seen->time_ns);
    tracker->session.sample_count += taken.count;
    if (!taken.kernel_frame_count && !sample->is_waiting)
        process_count_running(thread->process, &taken.user, taken.count);
    gdb_watch_take_sample(thread->process, &taken.user, seen->time_ns, taken.count);
    return taken.user;
}

static void add_fork(struct tracker *tracker, const struct observation *seen)
{
    struct recorded_process *process = tracker_process(tracker, seen->pid);
    if (seen->pid != seen->parent_pid && tracker_process(tracker, seen->parent_pid))
        process = start_process(tracker, seen, seen->parent_pid);
    const struct recorded_thread *parent = find_thread(tracker, seen->parent_tid);
    if (process && seen->tid != seen->parent_tid)
        add_thread(tracker, process, seen->tid, parent ? parent->name : process->name);
}

static void rename_thread(struct tracker *tracker, const struct observation *seen)
{
    struct recorded_thread *thread = thread_of(tracker, seen);
    memcpy(thread->name, seen->name, sizeof thread->name);
    if (thread->id != NO_ID)
        report_thread(tracker, thread);
}

/* The kernel takes perf events off such a program before it maps it, and reports that as its exit.
 */
static void note_if_privileged(struct tracker *tracker, const struct recorded_process *process,
                               const struct observation *exit)
{
    if (exit->is_from_perf_events && !tracker->has_lost_changes && !process->is_adopted &&
        !process->forked_from && !range_map_next(&process->space.mappings, 0))
        session_note(
            &tracker->session, NOTE_WARNING,
            "%s has privileges of its own or is unreadable, so it and its children are not "
            "sampled; to sample it, record as root",
            process->name);
}

static void end_thread(struct tracker *tracker, const struct observation *seen)
{
    struct recorded_thread *thread = find_thread(tracker, seen->tid);
    if (!thread)
        return;
    struct recorded_process *process = thread->process;
    tracker->unsampled_threads += seen->is_from_perf_events && thread->id == NO_ID;
    remove_thread(tracker, thread);
    if (process->thread_count)
        return;
    note_if_privileged(tracker, process, seen);
    calls_last_look(process, CALLS_END_PROCESS, seen->time_ns);
    end_process(tracker, process, false);
}

static void make_up_for_lost_changes(struct tracker *tracker, uint64_t time_ns)
{
    tracker->has_lost_changes = true;
    session_note(&tracker->session, NOTE_WARNING,
                 "the recorder fell behind and missed some mappings or forks; frames from about "
                 "that time may have no names");
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));)
        proc_observe_mappings((int)entry->key, time_ns, tracker->queue);
}

static void receive(void *context, const struct observation *seen)
{
    struct tracker *tracker = context;
    if (seen->pid <= 0 && seen->kind != OBSERVED_LOST_CHANGES)
        return; /* A task in its last instants has no number any more. */
    if (seen->kind != OBSERVED_SAMPLE)
        tracker->session.stir_ns = seen->time_ns;
    switch (seen->kind) {
    case OBSERVED_SAMPLE:
        if (seen->time_ns >= tracker->begin_ns && seen->time_ns <= tracker->end_ns)
            tracker_take_sample(tracker, seen);
        break;
    case OBSERVED_MAPPING:
        process_map(thread_of(tracker, seen)->process, &seen->mapping, seen->time_ns);
        break;
    case OBSERVED_FORK:
        add_fork(tracker, seen);
        break;
    case OBSERVED_EXEC:
        add_thread(tracker, start_process(tracker, seen, seen->pid), seen->tid, seen->name);
        break;
    case OBSERVED_NAME:
        rename_thread(tracker, seen);
        break;
    case OBSERVED_EXIT:
        end_thread(tracker, seen);
        break;
    case OBSERVED_LOST_CHANGES:
        make_up_for_lost_changes(tracker, seen->time_ns);
        break;
    }
}

static void poll_announcements(struct tracker *tracker)
{
    uint64_t time_ns = now_ns();
    tracker->round++;
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));) {
        for (struct recorded_process *process = (struct recorded_process *)entry->value;
             process && process->announcements.round != tracker->round;
             process = process->forked_from) {
            process->announcements.round = tracker->round;
            announcements_poll(process, time_ns);
            postgres_poll(process);
            sbcl_poll(process);
        }
    }
}

void tracker_advance(struct tracker *tracker, uint64_t until_ns)
{
    poll_announcements(tracker);
    observations_deliver(tracker->queue, until_ns, receive, tracker);
    check_descriptors(tracker);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));) {
        code_watch_poll((struct recorded_process *)entry->value);
        calls_poll((struct recorded_process *)entry->value, MIN(until_ns, tracker->end_ns));
    }
    if (tracker->session.kernel_symbols_due_ns && now_ns() > tracker->session.kernel_symbols_due_ns)
        session_report_deferred(&tracker->session);
    uint64_t lost = observations_take_lost(tracker->queue);
    if (lost)
        EMIT(tracker->session.sink, EVENT_SAMPLES_LOST, 0, .lost_count = lost);
}

int tracker_pause_ms(const struct tracker *tracker)
{
    enum { HASTY_MS = 1, USUAL_MS = 10, CALM_MS = 30, MOOD_LASTS_MS = 200 };
    /* What a short command registers for debuggers is gone when it ends. */
    if (now_ns() < tracker->begin_ns + USUAL_MS * NS_PER_MS)
        return HASTY_MS;
    uint64_t since_ns = now_ns() - MOOD_LASTS_MS * NS_PER_MS;
    return tracker->session.haste_ns > since_ns  ? HASTY_MS
           : tracker->session.stir_ns > since_ns ? USUAL_MS
                                                 : CALM_MS;
}

/* A new thread's first sample comes a whole period in, so perf events miss briefer ones. */
static void note_unsampled_threads(struct tracker *tracker)
{
    enum { MIN_THREADS = 100, SAMPLES_PER_THREAD = 10 };
    uint64_t count = tracker->unsampled_threads;
    if (count >= MIN_THREADS && count * SAMPLES_PER_THREAD > tracker->session.sample_count)
        session_note(&tracker->session, NOTE_WARNING,
                     "%" PRIu64 " threads or processes ended before their first sample, so their "
                     "work is missing; '--sampler ptrace' counts it, and a higher -F sees more",
                     count);
}

void tracker_finish(struct tracker *tracker)
{
    tracker_advance(tracker, UINT64_MAX);
    const struct u64map_entry *live;
    for (size_t at = 0; (live = u64map_next(&tracker->processes, &at));)
        calls_last_look((struct recorded_process *)live->value, CALLS_END_RECORDING,
                        tracker->end_ns);
    for (size_t at = 0; tracker->processes.count;) {
        const struct u64map_entry *entry = u64map_next(&tracker->processes, &at);
        if (entry)
            end_process(tracker, (struct recorded_process *)entry->value, false);
        else
            at = 0;
    }
    calls_finish(&tracker->session);
    u64map_free(&tracker->processes);
    u64map_free(&tracker->threads);
    stack_table_free(&tracker->stacks);
    note_unsampled_threads(tracker);
    session_free(&tracker->session);
    free(tracker);
}

struct session *tracker_session(struct tracker *tracker)
{
    return &tracker->session;
}

void tracker_expire_samples(struct tracker *tracker, uint64_t time_ns)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->threads, &at));)
        thread_samples_expire(&((struct recorded_thread *)entry->value)->samples, &tracker->stacks,
                              time_ns);
}

void tracker_update_calls(struct tracker *tracker, uint64_t time_ns)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));)
        if (((struct recorded_process *)entry->value)->calls.file)
            traced_file_update(((struct recorded_process *)entry->value)->calls.file, time_ns);
}

void tracker_begin_file(struct tracker *tracker)
{
    struct session *session = &tracker->session;
    trim_stacks(tracker, MAX_STACKS_BETWEEN_FILES);
    session->file_number++;
    session->window_bytes = session->unsampled_code_bytes = 0;
    string_pool_free(&session->notes);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));) {
        struct recorded_process *process = (struct recorded_process *)entry->value;
        unwinder_forget_news(process->unwinder);
        code_windows_free(&process->code_watch.windows);
    }
}

void tracker_shed(struct tracker *tracker)
{
    struct session *session = &tracker->session;
    trim_stacks(tracker, MAX_STACKS / 4);
    CLEANUP(u64map_free) struct u64map in_use = {0};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracker->processes, &at));) {
        struct recorded_process *process = (struct recorded_process *)entry->value;
        if (!process->calls.file)
            thread_rows_keep_only(&process->thread_rows, &tracker->threads);
        process_shed(process);
        for (; process; process = process->forked_from)
            process_list_binaries(process, &in_use);
    }
    session_shed(session, &in_use);
}
