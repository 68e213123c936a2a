#include "record/announced/library.h"

#include "base/clock.h"
#include "base/file.h"
#include "lib/calls/file_format.h"
#include "lib/journal_format.h"
#include "record/announced/follower.h"
#include "record/process.h"

#include <fcntl.h>
#include <inttypes.h>

/* So long after a change, the journal that we asked for has been noticed if it is coming. */
#define JOURNAL_PATIENCE_NS (200 * NS_PER_MS)

/* Looking at the registry takes at most one part in this many of our time. */
enum { LOOK_SHARE = 10 };

static struct library_watch *watch_of(struct recorded_process *process)
{
    return &process->announcements.library;
}

static void take_journal_event(struct event_sink *sink, const struct event *event)
{
    struct library_code *code = &CONTAINER_OF(sink, struct library_watch, journal_sink)->code;
    if (event->library_id)
        library_code_take(code, *event);
    else
        code->sink->emit(code->sink, event);
}

void library_init(struct recorded_process *process, struct event_sink *sink)
{
    *watch_of(process) = (struct library_watch){.code = {sink, .process = process->id},
                                                .journal_sink = {take_journal_event}};
}

void library_inherit(struct recorded_process *child)
{
    struct library_watch *watch = watch_of(child), *parents = watch_of(child->forked_from);
    watch->foreign_inode = parents->foreign_inode;
    watch->registry = parents->registry;
    watch->change_count = parents->change_count;
    watch->state = parents->state;
    watch->has_new_modules = parents->has_new_modules || parents->copies.count;
    watch->is_heir_to_journal = parents->journal || parents->is_heir_to_journal;
    watch->code.lead_ns = parents->code.lead_ns;
    watch->code.true_ns = child->start_ns;
}

static void search_module(void *context, uint64_t address)
{
    struct recorded_process *process = context;
    registry_find_in_module(process->memory, address, &watch_of(process)->copies);
}

/* A copy that has only just been mapped starts to serve a little later, so all are remembered. */
bool library_read_header(struct recorded_process *process, struct jbi_registry *header)
{
    struct library_watch *watch = watch_of(process);
    if (!watch->registry && watch->has_new_modules && process->live_tid) {
        watch->has_new_modules = false;
        watch->copies.count = 0;
        proc_list_file_starts(process->live_tid, search_module, process);
    }
    VEC_FOR (copy, watch->copies)
        if (!watch->registry && registry_read_header(process->memory, *copy, header))
            watch->registry = *copy;
    if (!watch->registry || !registry_read_header(process->memory, watch->registry, header))
        return false;
    if (header->version != JBI_REGISTRY_VERSION)
        session_note(process->session, NOTE_WARNING,
                     "the libjitbeacon in %s has a registry of version %" PRIu32
                     ", and this jitbeacon reads version %d; use the release that it is from",
                     process->name, header->version, JBI_REGISTRY_VERSION);
    return header->version == JBI_REGISTRY_VERSION;
}

void library_look(struct recorded_process *process, uint64_t time_ns)
{
    struct library_watch *watch = watch_of(process);
    struct jbi_registry header;
    if (!library_read_header(process, &header))
        return;
    if (header.change_count == watch->change_count) {
        watch->code.true_ns = watch->code.read_ns = time_ns;
        return;
    }
    uint64_t began_ns = now_ns();
    proc_read_clock_lead(process->live_tid, &watch->code.lead_ns);
    watch->change_count = header.change_count;
    /* A process that ends while we read looks damaged too. */
    if (library_code_look(&watch->code, process->memory, &header, time_ns) &&
        registry_read_header(process->memory, watch->registry, &header))
        session_note(process->session, NOTE_WARNING,
                     "part of libjitbeacon's registry in %s is damaged or missing, so some "
                     "generated code has no name",
                     process->name);
    watch->next_look_ns = began_ns + (now_ns() - began_ns) * LOOK_SHARE;
    watch->changed_ns = 0;
}

static bool is_in_memory(const char *path)
{
    return starts_with(path, "/memfd:" JBI_RECORDER_PREFIX) && !strstr(path, JBI_CALLS_SUFFIX);
}

bool library_is_marker(const char *path)
{
    return is_in_memory(path) ||
           (starts_with(file_name_of(path), JBI_RECORDER_PREFIX) &&
            (ends_with(path, ".journal") || ends_with(path, ".journal" PROC_DELETED_MARK)));
}

bool library_claims_journal(struct recorded_process *process, const struct mapped_file *marker)
{
    struct library_watch *watch = watch_of(process);
    const struct hints *hints = process->session->hints;
    proc_read_clock_lead(process->live_tid, &watch->code.lead_ns);
    if (!is_in_memory(marker->path))
        return hints && hints_own_path(hints, marker->path);
    bool is_expected =
        watch->state == LIBRARY_WAS_ASKED || (hints && watch->state != LIBRARY_IS_POLLED);
    if (!is_expected)
        watch->foreign_inode = marker->inode;
    return marker->inode != watch->foreign_inode;
}

char *library_find_missed_journal(struct recorded_process *process, uint64_t exec_ns,
                                  uint64_t *inode)
{
    enum { NAMES_TO_TRY = 4 }; /* Earlier programs' names are free again, or soon will be. */
    const struct hints *hints = process->session->hints;
    const char *directory = hints && !watch_of(process)->journal ? hints_directory(hints) : NULL;
    for (int attempt = 0; directory && attempt < NAMES_TO_TRY; attempt++) {
        AUTO(free) char *suffix = attempt ? xformat("-%d", attempt) : xstrdup("");
        AUTO(free)
        char *path = xformat("%s/" JBI_RECORDER_PREFIX "%d%s.journal", directory,
                             process->identity.inner_pid, suffix);
        AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
        struct jbi_journal_record first;
        struct stat file;
        if (fd >= 0 && fstat(fd, &file) == 0 &&
            pread(fd, &first, sizeof first, sizeof(struct jbi_journal_header)) == sizeof first &&
            process->start_ns <= first.time_ns && first.time_ns < exec_ns) {
            *inode = file.st_ino;
            return TAKE(path);
        }
    }
    return NULL;
}

/* A recorder asks with its own pid. */
static bool is_another_recorder(uint32_t control)
{
    struct proc_stat theirs, ours;
    return control && control <= INT32_MAX && (int)control != getpid() &&
           proc_read_stat((int)control, &theirs) && !proc_state_is_dead(theirs.state) &&
           proc_read_stat(getpid(), &ours) && strcmp(theirs.name, ours.name) == 0;
}

/* A recorder that started the process removes its directory when it ends. */
static bool is_directory_of_recorder(const struct recorded_process *process, const char *directory)
{
    if (!directory || !*directory)
        return false;
    AUTO(held) struct held_file theirs = file_hold(proc_root_path(process->root), directory);
    return theirs.fd >= 0 || access(directory, F_OK) == 0;
}

static void ask_for_journal(struct recorded_process *process, uint32_t control, uint64_t time_ns)
{
    struct library_watch *watch = watch_of(process);
    const struct hints *hints = process->session->hints;
    AUTO(free) char **environment = proc_read_strings(process->live_tid, "environ");
    const char *directory = environment_value(environment, JBI_RECORDER_VARIABLE);
    const char *ours = hints ? hints_our_value(hints, JBI_RECORDER_VARIABLE) : NULL;
    if (directory && ours && strcmp(directory, ours) == 0) {
        watch->state = LIBRARY_WAS_TOLD;
        return;
    }
    bool is_taken = is_another_recorder(control) || is_directory_of_recorder(process, directory);
    bool is_asked = !is_taken && registry_set_control(process->live_tid, watch->registry, control,
                                                      (uint32_t)getpid());
    watch->state = is_asked ? LIBRARY_WAS_ASKED : LIBRARY_IS_POLLED;
    if (!is_asked)
        session_note(process->session, NOTE_INFO,
                     "%s %s, so its registry was read from time to time: patches are missing, and "
                     "code that lived only briefly may have no name",
                     process->name,
                     is_taken ? "keeps its journal for another recorder"
                              : "could not be asked for a journal");
    library_look(process, time_ns);
}

static void check_journal(struct recorded_process *process)
{
    struct library_watch *watch = watch_of(process);
    int os_errno = watch->journal ? follower_writer_error(watch->journal) : 0;
    if (!os_errno)
        return;
    session_note(process->session, NOTE_WARNING,
                 "the journal of %s stops early (%s); from then on its registry was read from time "
                 "to time, and code that lived only briefly may have no name",
                 process->name, strerror(os_errno));
    library_code_forget(&watch->code);
    watch->journal = NULL;
    watch->is_heir_to_journal = false;
    watch->state = LIBRARY_IS_POLLED;
    watch->change_count = 0;
}

/* A command that we started has no use for the registry, unless its journal fails to come. */
static bool needs_registry(const struct recorded_process *process)
{
    return !process->session->hints || process->was_sampled_in_generated_code ||
           process->announcements.library.state == LIBRARY_IS_POLLED;
}

void library_poll(struct recorded_process *process, uint64_t time_ns)
{
    struct library_watch *watch = watch_of(process);
    struct jbi_registry header;
    check_journal(process);
    if (watch->journal || watch->is_heir_to_journal || !process->session->is_recording ||
        !process->thread_count || !needs_registry(process) ||
        !library_read_header(process, &header))
        return;
    if (watch->state == LIBRARY_UNASKED) {
        ask_for_journal(process, header.control, time_ns);
        return;
    }
    if (watch->state != LIBRARY_IS_POLLED && header.change_count != watch->change_count) {
        watch->changed_ns = watch->changed_ns ? watch->changed_ns : time_ns;
        if (time_ns - watch->changed_ns < JOURNAL_PATIENCE_NS)
            return;
    }
    if (time_ns >= watch->next_look_ns)
        library_look(process, time_ns);
}

bool library_lacks_journal(struct recorded_process *process)
{
    const struct library_watch *watch = watch_of(process);
    return watch->state == LIBRARY_WAS_TOLD && !watch->journal && !watch->is_heir_to_journal &&
           (watch->changed_ns || watch->change_count);
}

static void look_a_last_time(struct recorded_process *process)
{
    struct library_watch *watch = watch_of(process);
    struct jbi_registry header;
    if (watch->journal || !process->session->is_recording ||
        !(watch->state == LIBRARY_IS_POLLED || watch->changed_ns || library_lacks_journal(process)))
        return;
    if (watch->registry && library_read_header(process, &header))
        library_look(process, now_ns());
    else
        library_code_end_unwatched(&watch->code);
}

void library_finish(struct recorded_process *process)
{
    struct library_watch *watch = watch_of(process);
    if (watch->journal)
        follower_catch_up(watch->journal);
    check_journal(process);
    look_a_last_time(process);
    if (process->session->is_recording && watch->registry && watch->state != LIBRARY_WAS_TOLD)
        registry_set_control(process->live_tid, watch->registry, (uint32_t)getpid(), 0);
    library_code_free(&watch->code);
    VEC_FREE(watch->copies);
}
