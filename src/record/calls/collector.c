#include "record/calls/collector.h"

#include "base/clock.h"
#include "base/file.h"
#include "lib/journal_format.h"
#include "record/announced/announcements.h"
#include "record/calls/positions.h"
#include "record/calls/switch.h"
#include "record/calls/traced_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

/* Searching the descriptors of a process takes at most one part in this many of our time. */
enum { SEARCH_SHARE = 200 };

struct found_file {
    int fd; /* -1 if it is no calls file, or none yet. */
    struct jbi_calls_header header;
};

static void auto_found(struct found_file *found)
{
    auto_close(&found->fd);
}

/* The magic comes before the time, by which we know the file. */
static bool read_whole_header(int fd, struct jbi_calls_header *header)
{
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
           pread(fd, header, sizeof *header, 0) == sizeof *header &&
           calls_file_is_recognised((const uint8_t *)header, sizeof *header) && header->pid &&
           header->first.time_ns;
}

/* Takes over `fd`, which may be -1. */
static struct found_file examine(int fd)
{
    struct found_file found = {.fd = fd};
    if (fd >= 0 && !read_whole_header(fd, &found.header)) {
        close(fd);
        found.fd = -1;
    }
    return found;
}

static struct found_file examine_at(int directory_fd, const char *path)
{
    return examine(openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

/* Names and inodes are used again. */
static uint64_t identity_of(const struct found_file *found)
{
    return hash_u64(found->header.first.time_ns) + found->header.pid;
}

static bool is_new(const struct session *session, const struct found_file *found)
{
    return found->fd >= 0 && !u64map_get(&session->calls.seen_files, identity_of(found));
}

static uint64_t birth_of(const struct recorded_process *process, const struct found_file *found)
{
    return found->header.first.time_ns - process->announcements.library.code.lead_ns;
}

static void close_file(struct recorded_process *process, enum calls_ending ending, uint64_t time_ns)
{
    if (process->calls.file)
        traced_file_close(TAKE(process->calls.file), ending, time_ns);
}

static void follow(struct recorded_process *process, struct found_file *found, const char *path)
{
    struct session *session = process->session;
    if (!is_new(session, found))
        return;
    *u64map_slot(&session->calls.seen_files, identity_of(found)) = 1;
    proc_read_clock_lead(process->live_tid, &process->announcements.library.code.lead_ns);
    close_file(process, CALLS_END_RECORDING, birth_of(process, found));
    bool is_ours = session->hints && hints_own_path(session->hints, path);
    process->calls.file =
        traced_file_open(process, found->fd, &found->header, is_ours ? path : NULL);
    found->fd = -1;
}

void calls_begin(struct session *session, uint32_t mode, uint64_t time_ns)
{
    session->calls = (struct session_calls){.mode = mode,
                                            .request = calls_switch_request(mode),
                                            .may_switch_on = mode,
                                            .begin_ns = time_ns,
                                            .positions = position_sampler_new(session->period_ns)};
}

bool calls_is_marker(const char *path)
{
    const char *name = file_name_of(path);
    name += starts_with(name, "memfd:") ? strlen("memfd:") : 0;
    return fnmatch("jitbeacon-*" JBI_CALLS_SUFFIX, name, 0) == 0 ||
           fnmatch("jitbeacon-*" JBI_CALLS_SUFFIX PROC_DELETED_MARK, name, 0) == 0;
}

void calls_take_marker(struct recorded_process *process, const struct mapped_file *marker)
{
    struct session *session = process->session;
    if (!session->calls.positions)
        return;
    proc_update_root(process->live_tid, &process->root);
    struct stat file;
    int fd = announcements_open_marked(process, marker, &file);
    if (fd < 0 && !process->calls.file) {
        session_note(session, NOTE_WARNING, "some calls of %s are missing: %s", process->name,
                     errno == ENOENT ? "a process ended before we could open its file"
                                     : strerror(errno));
        session->calls.has_told_of_failure = true;
    }
    AUTO(found) struct found_file found = examine(fd);
    /* An old one is the parent's, or is left from an earlier recording; see search_descriptors. */
    proc_read_clock_lead(process->live_tid, &process->announcements.library.code.lead_ns);
    if (found.fd < 0 || birth_of(process, &found) < session->calls.begin_ns)
        return;
    follow(process, &found, marker->path);
    const char *name = file_name_of(marker->path);
    if (!strstr(name, JBI_RECORDER_PREFIX)) {
        free(session->calls.hosts_directory);
        session->calls.hosts_directory = xformat("%.*s", (int)(name - marker->path), marker->path);
    }
}

/* A file from before we came has no marker, and ptrace may be slow to see that of a new one. */
static void search_descriptors(struct recorded_process *process, uint64_t born_since_ns)
{
    PROC_DESCRIPTORS(descriptors, process->live_tid);
    proc_read_identity(process->live_tid, &process->identity);
    proc_read_clock_lead(process->live_tid, &process->announcements.library.code.lead_ns);
    AUTO(found) struct found_file newest = {.fd = -1}; /* An idle thread may hold an older one. */
    char newest_path[PATH_MAX] = "";
    while (proc_descriptors_next(&descriptors)) {
        if (!calls_is_marker(descriptors.target))
            continue;
        AUTO(found)
        struct found_file found = examine_at(descriptors.directory_fd, descriptors.name);
        if (found.fd < 0 || found.header.pid != (uint32_t)process->identity.inner_pid ||
            birth_of(process, &found) < born_since_ns)
            continue;
        born_since_ns = birth_of(process, &found);
        auto_found(&newest);
        newest = found;
        found.fd = -1;
        memcpy(newest_path, descriptors.target, sizeof newest_path);
    }
    follow(process, &newest, newest_path);
}

static void watch_switch(struct recorded_process *process, uint64_t time_ns)
{
    struct session *session = process->session;
    struct process_calls *calls = &process->calls;
    struct jbi_registry header;
    if (!library_read_header(process, &header))
        return;
    uint32_t word = calls_switch_on(process, &header);
    if (word != calls->seen_switch) {
        /* Whoever asked from outside has let go, and the file does not show that. */
        if (calls->seen_switch & JBI_SWITCH_FROM_OUTSIDE && !word)
            close_file(process, CALLS_END_RECORDING, time_ns);
        calls->seen_switch = word;
        calls->was_asked |= word == session->calls.request;
        calls->next_search_ns = 0;
        session->haste_ns = word == session->calls.request ? time_ns : session->haste_ns;
    }
    if (calls->file || !(word & (JBI_SWITCH_CALLS | JBI_SWITCH_TIMED)) ||
        time_ns < calls->next_search_ns)
        return;
    uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    search_descriptors(process, word == session->calls.request ? session->calls.begin_ns : 0);
    calls->next_search_ns = time_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns) * SEARCH_SHARE;
}

void calls_poll(struct recorded_process *process, uint64_t time_ns)
{
    struct session *session = process->session;
    if (!session->calls.positions)
        return;
    /* Time is sampled only once we have the file, and one in memory goes with its process. */
    if (session->calls.mode && !process->calls.file &&
        (session->calls.mode == JBI_SWITCH_CALLS || !session->hints))
        session->haste_ns = MAX(session->haste_ns, process->start_ns);
    if (session->calls.mode && !session->hints)
        session->stir_ns = time_ns;
    if (!session->hints || session->calls.mode)
        watch_switch(process, time_ns);
    if (process->calls.file)
        traced_file_poll(process->calls.file, time_ns);
}

/* ptrace tells of no mapping that went with an exec, and of none in a process that it let go. */
static void follow_if_missed(struct recorded_process *process, const char *path, uint64_t end_ns)
{
    AUTO(found) struct found_file found = examine_at(AT_FDCWD, path);
    uint64_t birth_ns = birth_of(process, &found);
    if (process->start_ns <= birth_ns && birth_ns < end_ns)
        follow(process, &found, path);
}

/* Gives the path of the next calls file in our directory, which the caller frees, or NULL. */
static char *next_of_ours(const struct session *session, DIR *directory, int *pid)
{
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (!starts_with(entry->d_name, JBI_RECORDER_PREFIX) || !calls_is_marker(entry->d_name))
            continue;
        *pid = (int)strtol(entry->d_name + strlen(JBI_RECORDER_PREFIX), NULL, 10);
        return xformat("%s/%s", hints_directory(session->hints), entry->d_name);
    }
    return NULL;
}

static DIR *open_our_directory(const struct session *session)
{
    const char *path = session->hints ? hints_directory(session->hints) : NULL;
    return path && session->calls.mode ? opendir(path) : NULL;
}

static void search_directories(struct recorded_process *process, uint64_t end_ns)
{
    const struct session *session = process->session;
    AUTO(closedir) DIR *ours = open_our_directory(session);
    int pid = 0, wanted = process->identity.inner_pid;
    for (char *path; (path = next_of_ours(session, ours, &pid)); free(path))
        if (pid == wanted)
            follow_if_missed(process, path, end_ns);

    for (int number = 0; session->calls.hosts_directory && !process->calls.file; number++) {
        AUTO(free) char *suffix = number ? xformat("-%d", number) : xstrdup("");
        AUTO(free)
        char *path = xformat("%sjitbeacon-%d%s" JBI_CALLS_SUFFIX, session->calls.hosts_directory,
                             wanted, suffix);
        if (access(path, F_OK) < 0)
            break;
        follow_if_missed(process, path, end_ns);
    }
}

void calls_last_look(struct recorded_process *process, enum calls_ending ending, uint64_t time_ns)
{
    if (!process->session->calls.positions)
        return;
    if (ending == CALLS_END_RECORDING) {
        calls_switch_off(process);
        if (!process->calls.file && process->calls.was_asked)
            search_descriptors(process, process->session->calls.begin_ns);
    }
    if (!process->calls.file)
        search_directories(process, ending == CALLS_END_RECORDING ? UINT64_MAX : time_ns);
    close_file(process, ending, time_ns);
}

/* Of processes that the sampler did not follow. */
static void collect_leftovers(struct session *session)
{
    AUTO(closedir) DIR *ours = open_our_directory(session);
    int pid = 0;
    for (char *path; (path = next_of_ours(session, ours, &pid)); free(path)) {
        AUTO(found) struct found_file found = examine_at(AT_FDCWD, path);
        if (!is_new(session, &found))
            continue;
        struct observation birth = {OBSERVED_EXEC, found.header.first.time_ns, pid, pid,
                                    .name = ""};
        memcpy(birth.name, found.header.program, sizeof birth.name - 1);
        struct recorded_process *process = process_new(session, &birth, NULL);
        follow(process, &found, path);
        close_file(process, CALLS_END_UNKNOWN, 0);
        shared_release(&process->shared);
    }
}

static void explain_absence(struct session *session)
{
    session_note(session, NOTE_WARNING,
                 "no calls were traced: the program did not call jb_enter while it was recorded. A "
                 "VM marks its calls with it (docs/call-profiler.md), and a C or C++ program can "
                 "be built to (docs/instrumenting.md)");
}

void calls_finish(struct session *session)
{
    enum { NOTABLY_LATE_PERCENT = 20 };
    if (!session->calls.positions)
        return;
    collect_leftovers(session);
    struct position_quality quality = position_sampler_finish(TAKE(session->calls.positions));
    uint64_t late_percent = quality.watched_ns ? 100 * quality.late_ns / quality.watched_ns : 0;
    if (quality.thread_errno)
        session_note(session, NOTE_WARNING,
                     "some calls have no time, because no thread could be started to sample it: %s",
                     strerror(quality.thread_errno));
    if (late_percent >= NOTABLY_LATE_PERCENT && quality.late_ns > NS_PER_S / 10)
        session_note(
            session, NOTE_WARNING,
            "the recorder was kept waiting for %d%% of the time, so the times of calls are "
            "rough, though their counts are exact; '--trace timed' measures each call",
            (int)late_percent);
    if (session->calls.mode && !session->calls.has_counts && !session->calls.has_told_of_failure)
        explain_absence(session);
    u64map_free(&session->calls.seen_files);
    free(session->calls.hosts_directory);
}
