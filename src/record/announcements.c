#include "record/announcements.h"

#include "base/clock.h"
#include "record/follower.h"
#include "runtimes/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

/* A process that has written no perf map for a while is looked at less and less often. */
#define LONGEST_LOOK_INTERVAL_NS (250 * NS_PER_MS)
enum { LOOKS_PER_LIFETIME = 16 };

static void take_event(struct event_sink *sink, const struct event *event)
{
    struct recorded_process *process =
        CONTAINER_OF(sink, struct recorded_process, announcements.sink);
    if (event->kind == EVENT_CODE_LOAD || event->kind == EVENT_CODE_MOVE ||
        event->kind == EVENT_CODE_UNLOAD) {
        process->announcements.has_any = true;
        process_change_code(process, event);
    } else if (event->kind == EVENT_NOTE) {
        session_note(process->session, event->note.level, "%s", event->note.text);
    } else {
        process->session->sink->emit(process->session->sink, event);
    }
}

void announcements_init(struct recorded_process *process)
{
    process->announcements = (struct announcements){.sink = {take_event}};
}

static bool was_written_for_us(const struct recorded_process *process, enum announcement_kind kind,
                               const char *path)
{
    AUTO(free) char **arguments = proc_read_strings(process->pid, "cmdline");
    AUTO(free) char **environment = proc_read_strings(process->pid, "environ");
    bool is_alive = arguments && environment;
    struct announcement_file file = {kind, path, process->id == 0, is_alive ? arguments : NULL,
                                     is_alive ? environment : NULL};
    return runtime_wrote_for_us(process->runtime, process->session->hints, &file);
}

static void follow(struct recorded_process *process, struct follower_options options,
                   const char *location)
{
    options.process = process->id;
    options.sink = &process->announcements.sink;
    struct follower *follower = follower_new(&options);
    VEC_PUSH(process->announcements.followers, follower);
    /* At once, so that neither the program nor a crash of ours gets to see it. */
    if (was_written_for_us(process, options.kind, options.path)) {
        follower_consume(follower, location);
        if (process->runtime && process->runtime->side_effect)
            session_note(process->session, NOTE_INFO, "%s", process->runtime->side_effect);
    }
    follower_poll(follower);
}

static bool is_followed(const struct recorded_process *process, const struct stat *file)
{
    for (; process; process = process->forked_from)
        VEC_FOR (follower, process->announcements.followers)
            if (follower_reads(*follower, file))
                return true;
    return false;
}

/* A JIT may unlink its jitdump at once, and write on through its descriptor. */
static int open_jitdump(const struct recorded_process *process, const char *location,
                        uint64_t inode, struct stat *file)
{
    enum { MOST_DESCRIPTORS = 256 };
    int os_errno = ENOENT;
    for (int candidate = -1; candidate < MOST_DESCRIPTORS; candidate++) {
        AUTO(free)
        char *path =
            candidate < 0 ? xstrdup(location) : xformat("/proc/%d/fd/%d", process->pid, candidate);
        if (stat(path, file) == 0 && S_ISREG(file->st_mode) && file->st_ino == inode)
            return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        os_errno = candidate < 0 && errno == EACCES ? EACCES : os_errno;
    }
    errno = os_errno;
    return -1;
}

bool announcements_take_marker(struct recorded_process *process,
                               const struct observed_mapping *mapping)
{
    const char *path = mapping->file.path;
    if (fnmatch("jit-*.dump", file_name_of(path), 0) != 0 &&
        fnmatch("jit-*.dump (deleted)", file_name_of(path), 0) != 0)
        return false;
    proc_update_root(process->pid, &process->root);
    AUTO(free) char *location = xformat("%s%s", proc_root_path(process->root), path);
    struct stat file;
    int fd = open_jitdump(process, location, mapping->file.inode, &file);
    if (fd >= 0 && is_followed(process, &file))
        close(fd);
    else if (fd >= 0)
        follow(process,
               (struct follower_options){ANNOUNCED_BY_JITDUMP, fd, path,
                                         .since_ns = process->start_ns},
               location);
    else if (!process->announcements.followers.count)
        session_note(process->session, NOTE_WARNING, "cannot read the jitdump %s: %s", path,
                     strerror(errno));
    return true;
}

static void look_for_perf_map(struct recorded_process *process)
{
    struct announcements *announcements = &process->announcements;
    AUTO(free) char *path = xformat(SHARED_TMP "/perf-%d.map", process->identity.inner_pid);
    AUTO(free) char *location = xformat("%s%s", proc_root_path(process->root), path);
    if (faccessat(AT_FDCWD, location, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    proc_read_identity(process->pid, &process->identity); /* It may have changed its user. */
    struct found_map found = perf_map_find(&process->session->stale_maps, location,
                                           process->identity.uid, process->start_ns);
    if (found.refusal && process->has_generated_code)
        session_note(process->session, NOTE_WARNING, "ignored %s: %s", path, found.refusal);
    if (found.fd < 0)
        return;
    announcements->has_perf_map = true;
    follow(process,
           (struct follower_options){ANNOUNCED_BY_PERF_MAP, found.fd, path, found.offset,
                                     .since_ns = process->start_ns},
           location);
}

void announcements_poll(struct recorded_process *process, uint64_t time_ns)
{
    struct announcements *announcements = &process->announcements;
    VEC_FOR (follower, announcements->followers)
        follower_poll(*follower);
    if (announcements->has_perf_map || !process->has_generated_code || !process->thread_count ||
        time_ns < announcements->next_look_ns)
        return;
    announcements->next_look_ns =
        time_ns + MIN((time_ns - process->start_ns) / LOOKS_PER_LIFETIME, LONGEST_LOOK_INTERVAL_NS);
    proc_update_root(process->pid, &process->root);
    look_for_perf_map(process);
}

void announcements_last_look(struct recorded_process *process, bool is_exec)
{
    /* After an exec, a map under this pid is most likely the next program's. */
    bool may_have_map = process->has_generated_code || (process->runtime && !is_exec);
    if (may_have_map && !process->announcements.has_perf_map)
        look_for_perf_map(process);
}

void announcements_finish(struct recorded_process *process)
{
    struct announcements *announcements = &process->announcements;
    VEC_FOR (follower, announcements->followers)
        follower_finish(*follower);
    VEC_FREE(announcements->followers);

    bool has_any = false;
    for (const struct recorded_process *line = process; line && !has_any; line = line->forked_from)
        has_any = line->announcements.has_any;
    if (has_any || !process->was_sampled_in_generated_code)
        return;
    const char *how = process->runtime ? process->runtime->how_to_get_names : NULL;
    session_note(process->session, NOTE_INFO,
                 "%s ran generated code without announcing it, so that code is shown by region. %s",
                 process->name,
                 how ? how
                     : "To get names, have its JIT write a jitdump (jit-PID.dump) or a perf map "
                       "(/tmp/perf-PID.map).");
}
