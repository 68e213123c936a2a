#include "record/calls/traced_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/calls/positions.h"
#include "record/process.h"

/* Each update costs us a pass over all nodes, and the profile a record for each busy one. */
#define SHORTEST_INTERVAL_NS (250 * NS_PER_MS)
#define LONGEST_INTERVAL_BY_AGE_NS (30 * NS_PER_S)
enum { AGE_PER_INTERVAL = 8, INTERVAL_PER_COST = 50 };

struct traced_file {
    struct calls_owner owner;
    struct event_sink sink; /* Takes the reader's events. */
    struct recorded_process *process;
    int fd;
    char *path_to_remove;
    uint32_t inner_pid;
    uint64_t lead_ns; /* Of the writer's clock over ours. */
    uint64_t opened_ns, next_update_ns;
    struct file_view view;
    struct calls_reader *reader;
    struct position_watch *positions;
    struct held_file binary; /* The last that was located. */
};

static uint64_t on_our_clock(const struct traced_file *file, uint64_t time_ns)
{
    return time_ns ? time_ns - file->lead_ns : 0;
}

static void take_event(struct event_sink *sink, const struct event *event)
{
    struct traced_file *file = CONTAINER_OF(sink, struct traced_file, sink);
    struct session *session = file->process->session;
    struct event ours = *event;
    ours.time_ns = on_our_clock(file, event->time_ns);
    if (event->kind == EVENT_CALL_THREAD) {
        ours.call_thread.start_ns = on_our_clock(file, event->call_thread.start_ns);
        ours.call_thread.end_ns = on_our_clock(file, event->call_thread.end_ns);
    }
    session->calls.has_counts |= event->kind == EVENT_CALL_COUNTS;
    if (event->kind == EVENT_NOTE)
        session_note(session, event->note.level, "%s", event->note.text);
    else
        session->sink->emit(session->sink, &ours);
}

/* The file has the tids of the process's own namespace. Returns 0 if the thread has gone. */
static int outer_tid(struct traced_file *file, uint32_t inner_tid)
{
    int pid = file->process->pid;
    if (file->inner_pid == (uint32_t)pid)
        return (int)inner_tid;
    if (inner_tid == file->inner_pid)
        return pid;
    return thread_rows_outer_tid(&file->process->thread_rows, pid, inner_tid);
}

static uint32_t announce_thread(struct calls_owner *owner, const struct calls_thread *thread,
                                uint32_t id)
{
    struct traced_file *file = CONTAINER_OF(owner, struct traced_file, owner);
    struct recorded_process *process = file->process;
    struct session *session = process->session;
    int tid = outer_tid(file, thread->tid);
    bool is_new = id == NO_ID;
    if (is_new && tid && !thread->sharer_count)
        id = thread_rows_take(&process->thread_rows, tid, ROW_FOR_CALLS, &session->thread_count,
                              &is_new);
    else if (is_new)
        id = session->thread_count++;
    /* The name that a thread was born with must not replace one that the sampler saw it get. */
    if (is_new || strcmp(thread->name, process->name) != 0)
        EMIT(session->sink, EVENT_THREAD, 0,
             .thread = {id, process->id, tid ? (uint32_t)tid : thread->tid, thread->name});
    return id;
}

static char *locate_binary(struct calls_owner *owner, const char *path)
{
    struct traced_file *file = CONTAINER_OF(owner, struct traced_file, owner);
    if (!file->process->root)
        return xstrdup(path);
    auto_held(&file->binary);
    file->binary = file_hold(proc_root_path(file->process->root), path);
    return xstrdup(file->binary.path);
}

static void prepare_to_read(struct traced_file *file)
{
    uint64_t before_ns = now_ns(), ticks = jb_calls_ticks(), width_ns = now_ns() - before_ns;
    if (width_ns < NS_PER_US)
        calls_reader_calibrate(file->reader, ticks, before_ns + width_ns / 2 + file->lead_ns);
    file_view_grow(file->fd, &file->view);
}

static void note_failure(const struct traced_file *file, struct error *error)
{
    if (!error)
        return;
    AUTO(free) char *why = error_message(error);
    const char *next_step = error_next_step(error);
    session_note(file->process->session, NOTE_WARNING, "cannot read the calls of %s: %s%s%s",
                 file->process->name, why, next_step ? "; " : "", next_step ? next_step : "");
    error_free(error);
}

/* The sums are taken first, so that the reader knows all their nodes. */
void traced_file_update(struct traced_file *file, uint64_t time_ns)
{
    struct u64map sums = position_watch_take(file->positions, time_ns);
    prepare_to_read(file);
    note_failure(file, calls_reader_update(file->reader, file->view.data, file->view.size));
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&sums, &at));) {
        uint32_t path = calls_reader_path_at(file->reader, entry->key);
        if (path)
            EMIT(&file->sink, EVENT_CALL_COUNTS, 0, .call_counts = {path, .self_ns = entry->value});
    }
    u64map_free(&sums);
}

struct traced_file *traced_file_open(struct recorded_process *process, int fd,
                                     const struct jbi_calls_header *header,
                                     const char *path_to_remove)
{
    struct session *session = process->session;
    struct traced_file *file = xmalloc(sizeof *file);
    *file = (struct traced_file){
        .owner = {.sink = &file->sink,
                  .numbering = &session->calls.numbering,
                  .process = process->id,
                  .samples_time = true,
                  .announce_thread = announce_thread,
                  .locate_binary = locate_binary},
        .sink = {take_event},
        .process = process,
        .fd = fd,
        .path_to_remove = path_to_remove ? xstrdup(path_to_remove) : NULL,
        .inner_pid = header->pid,
        .lead_ns = process->announcements.library.code.lead_ns,
        .opened_ns = now_ns(),
        .next_update_ns = now_ns() + SHORTEST_INTERVAL_NS,
        .positions = position_watch_open(session->calls.positions, fd),
        .binary.fd = -1,
    };
    file->reader = calls_reader_new(&file->owner, process->name);
    if (on_our_clock(file, header->first.time_ns) < session->calls.begin_ns) {
        prepare_to_read(file);
        note_failure(file, calls_reader_skip(file->reader, file->view.data, file->view.size,
                                             now_ns() + file->lead_ns));
    }
    return file;
}

void traced_file_poll(struct traced_file *file, uint64_t time_ns)
{
    position_watch_poll(file->positions);
    if (time_ns < file->next_update_ns)
        return;
    uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    traced_file_update(file, time_ns);
    uint64_t by_cost_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns) * INTERVAL_PER_COST;
    uint64_t by_age_ns =
        MIN((time_ns - file->opened_ns) / AGE_PER_INTERVAL, LONGEST_INTERVAL_BY_AGE_NS);
    file->next_update_ns = time_ns + MAX(MAX(by_cost_ns, by_age_ns), SHORTEST_INTERVAL_NS);
}

void traced_file_close(struct traced_file *file, enum calls_ending ending, uint64_t time_ns)
{
    traced_file_update(file, time_ns);
    position_watch_close(file->positions);
    note_failure(file, calls_reader_finish(file->reader, file->view.data, file->view.size, ending,
                                           time_ns ? time_ns + file->lead_ns : 0));
    calls_reader_free(file->reader);
    thread_rows_release(&file->process->thread_rows, ROW_FOR_CALLS);
    if (file->path_to_remove)
        unlink(file->path_to_remove);
    file_view_close(&file->view);
    close(file->fd);
    auto_held(&file->binary);
    free(file->path_to_remove);
    free(file);
}
