#include "record/announced/announcements.h"

#include "base/clock.h"
#include "base/file.h"
#include "lib/journal_format.h"
#include "record/announced/follower.h"
#include "record/calls/collector.h"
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
        heirs_route(process, event);
    } else if (event->kind == EVENT_CODE_PATCH) {
        code_watch_take_patch(process, event);
    } else if (event->kind == EVENT_NOTE) {
        /* The quirks of a file that the user never asked for are no news to them. */
        if (event->note.level == NOTE_WARNING || !process->announcements.are_for_us)
            session_note(process->session, event->note.level, "%s", event->note.text);
    } else {
        process->session->sink->emit(process->session->sink, event);
    }
}

void announcements_init(struct recorded_process *process)
{
    process->announcements = (struct announcements){.sink = {take_event}};
    library_init(process, &process->announcements.sink);
}

static bool was_written_for_us(struct recorded_process *process, enum announcement_kind kind,
                               const char *path)
{
    bool is_for_us = false;
    if (!process->session->hints ||
        (kind == ANNOUNCED_BY_JITDUMP && postgres_judge_dump(process, path, &is_for_us)))
        return is_for_us;
    AUTO(free) char **arguments = proc_read_strings(process->live_tid, "cmdline");
    AUTO(free) char **environment = proc_read_strings(process->live_tid, "environ");
    bool is_alive = arguments && environment;
    struct announcement_file file = {kind, path, process->id == 0, is_alive ? arguments : NULL,
                                     is_alive ? environment : NULL};
    return runtime_wrote_for_us(process->runtime, process->session->hints, &file);
}

/* The file's name as we reach it, for as long as `directory` is held. The name itself is not
 * resolved, so that a link shows as one. The caller frees it. */
static char *locate(const struct recorded_process *process, const char *path,
                    struct held_file *directory)
{
    const char *name = file_name_of(path);
    AUTO(free) char *directory_path = xformat("%.*s", (int)(name - path), path);
    *directory = file_hold(proc_root_path(process->root), directory_path);
    return directory->fd < 0 ? xstrdup("") : xformat("%s/%s", directory->path, name);
}

/* A later process with the same pid may have written it, or this one, replacing its code. */
static bool is_newer_than_core(struct recorded_process *process, int fd, const char *path)
{
    struct stat file;
    if (!process->end_realtime_ns || fstat(fd, &file) < 0 ||
        timespec_ns(file.st_mtim) <= process->end_realtime_ns)
        return false;
    session_note(process->session, NOTE_WARNING,
                 "ignored %s: it was written to after the core, so its names may be of other code",
                 path);
    return true;
}

static struct follower *follow(struct recorded_process *process, struct follower_options options,
                               const char *location)
{
    if (is_newer_than_core(process, options.fd, options.path)) {
        close(options.fd);
        return NULL;
    }
    options.is_finished = process->end_realtime_ns;
    options.process = process->id;
    proc_read_clock_lead(process->live_tid, &options.lead_ns);
    struct library_watch *library = &process->announcements.library;
    bool is_journal = options.kind == ANNOUNCED_BY_JOURNAL;
    options.sink = is_journal ? &library->journal_sink : &process->announcements.sink;
    struct follower *follower = follower_new(&options);
    VEC_PUSH(process->announcements.followers, follower);
    /* At once, so that neither the program nor a crash of ours gets to see it. */
    if (is_journal) {
        follower_consume(library->journal = follower, location);
    } else if (was_written_for_us(process, options.kind, options.path)) {
        follower_consume(follower, location);
        process->announcements.are_for_us = true;
    }
    const struct hints *hints = process->session->hints;
    bool is_our_doing = is_journal ? hints && hints_our_value(hints, JBI_RECORDER_VARIABLE)
                                   : process->announcements.are_for_us;
    if (is_our_doing && process->runtime && process->runtime->side_effect)
        session_note(process->session, NOTE_INFO, "%s", process->runtime->side_effect);
    follower_poll(follower);
    return follower;
}

static bool is_followed(const struct recorded_process *process, const struct stat *file)
{
    for (; process; process = process->forked_from)
        VEC_FOR (follower, process->announcements.followers)
            if (follower_reads(*follower, file))
                return true;
    return false;
}

/* `inode` is 0 in a core, which does not say. */
static int open_if_same(int directory_fd, const char *name, uint64_t inode, struct stat *file)
{
    if (fstatat(directory_fd, name, file, 0) < 0)
        return -1;
    errno = ENOENT;
    if (!S_ISREG(file->st_mode) || (inode && file->st_ino != inode))
        return -1;
    return openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* A JIT may unlink its jitdump at once, and write on through its descriptor. */
int announcements_open_marked(const struct recorded_process *process,
                              const struct mapped_file *marker, struct stat *file)
{
    AUTO(held) struct held_file named = file_hold(proc_root_path(process->root), marker->path);
    int fd = named.fd < 0 ? -1 : open_if_same(AT_FDCWD, named.path, marker->inode, file);
    if (fd >= 0)
        return fd;
    int os_errno = errno;
    PROC_DESCRIPTORS(descriptors, process->live_tid);
    while (fd < 0 && proc_descriptors_next(&descriptors))
        fd = open_if_same(descriptors.directory_fd, descriptors.name, marker->inode, file);
    errno = os_errno;
    return fd;
}

bool announcements_is_marker(const char *path)
{
    return fnmatch("jit-*.dump", file_name_of(path), 0) == 0 ||
           fnmatch("jit-*.dump" PROC_DELETED_MARK, file_name_of(path), 0) == 0 ||
           library_is_marker(path) || calls_is_marker(path);
}

bool announcements_take_marker(struct recorded_process *process,
                               const struct observed_mapping *mapping)
{
    const char *path = mapping->file.path;
    if (!announcements_is_marker(path))
        return false;
    if (calls_is_marker(path)) {
        calls_take_marker(process, &mapping->file);
        return true;
    }
    bool is_journal = library_is_marker(path);
    if (is_journal && !library_claims_journal(process, &mapping->file))
        return true;
    proc_update_root(process->live_tid, &process->root);
    AUTO(held) struct held_file directory = {.fd = -1};
    AUTO(free) char *location = locate(process, path, &directory);
    struct stat file;
    int fd = announcements_open_marked(process, &mapping->file, &file);
    if (fd >= 0 && is_followed(process, &file))
        close(fd);
    else if (fd >= 0)
        follow(process,
               (struct follower_options){is_journal ? ANNOUNCED_BY_JOURNAL : ANNOUNCED_BY_JITDUMP,
                                         fd, path, .since_ns = process->start_ns},
               location);
    else if (errno == EMFILE || errno == ENFILE)
        session_note_lack_of_descriptors(process->session);
    else if (!process->announcements.followers.count)
        session_note(process->session, NOTE_WARNING, "cannot read the %s %s: %s",
                     is_journal ? "journal" : "jitdump", path, strerror(errno));
    return true;
}

static void drop_perf_map(struct announcements *announcements)
{
    size_t kept = 0;
    VEC_FOR (follower, announcements->followers)
        if (*follower != announcements->perf_map)
            announcements->followers.items[kept++] = *follower;
    announcements->followers.count = kept;
    follower_finish(TAKE(announcements->perf_map));
}

/* Some writers make the whole map anew each time, and put it in place of the last. */
static bool lacks_perf_map(const struct announcements *announcements)
{
    return !announcements->perf_map || follower_was_orphaned(announcements->perf_map);
}

static void look_for_perf_map(struct recorded_process *process)
{
    struct announcements *announcements = &process->announcements;
    AUTO(free) char *path = xformat(SHARED_TMP "/perf-%d.map", process->identity.inner_pid);
    AUTO(held) struct held_file directory = {.fd = -1};
    AUTO(free) char *location = locate(process, path, &directory);
    if (faccessat(AT_FDCWD, location, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    proc_read_identity(process->live_tid, &process->identity); /* It may have changed its user. */
    struct found_map found = perf_map_find(&process->session->stale_maps, location,
                                           process->identity.uid, process->start_realtime_ns);
    if (found.refusal && process->has_generated_code)
        session_note(process->session, NOTE_WARNING, "ignored %s: %s", path, found.refusal);
    if (found.fd < 0)
        return;
    uint64_t since_ns = announcements->perf_map ? announcements->looked_ns : process->start_ns;
    if (announcements->perf_map)
        drop_perf_map(announcements);
    announcements->perf_map =
        follow(process,
               (struct follower_options){ANNOUNCED_BY_PERF_MAP, found.fd, path, found.offset,
                                         .since_ns = since_ns},
               location);
}

static void read_to_end(struct recorded_process *process)
{
    VEC_FOR (follower, process->announcements.followers)
        follower_catch_up(*follower);
    heirs_settle(process);
}

void announcements_read_old_map(struct recorded_process *process)
{
    look_for_perf_map(process);
    read_to_end(process);
}

void announcements_catch_up(struct recorded_process *process)
{
    read_to_end(process);
    gdb_watch_look(process);
}

void announcements_poll(struct recorded_process *process, uint64_t time_ns)
{
    struct announcements *announcements = &process->announcements;
    heirs_poll(process);
    VEC_FOR (follower, announcements->followers)
        follower_poll(*follower);
    library_poll(process, time_ns);
    if (process->thread_count)
        gdb_watch_look(process);
    if (!process->has_generated_code || !process->thread_count ||
        time_ns < announcements->next_look_ns)
        return;
    announcements->next_look_ns =
        time_ns + MIN((time_ns - process->start_ns) / LOOKS_PER_LIFETIME, LONGEST_LOOK_INTERVAL_NS);
    if (lacks_perf_map(announcements)) {
        proc_update_root(process->live_tid, &process->root);
        look_for_perf_map(process);
    }
    announcements->looked_ns = time_ns;
}

void announcements_note_exec(struct recorded_process *process, uint64_t time_ns)
{
    struct observed_mapping marker = {0};
    AUTO(free) char *path = library_find_missed_journal(process, time_ns, &marker.file.inode);
    marker.file.path = path;
    if (path)
        announcements_take_marker(process, &marker);
}

void announcements_last_look(struct recorded_process *process, bool is_exec)
{
    /* After an exec, a map under this pid is most likely the next program's. */
    bool may_have_map = process->has_generated_code || (process->runtime && !is_exec);
    const struct announcements *announcements = &process->announcements;
    if (may_have_map && (is_exec ? !announcements->perf_map : lacks_perf_map(announcements)))
        look_for_perf_map(process);
}

/* Why the process's code lacks names, or NULL if it does not. */
static const char *cause_of_gaps(const struct recorded_process *process)
{
    bool has_any = false;
    for (const struct recorded_process *line = process; line && !has_any; line = line->forked_from)
        has_any = line->announcements.has_any;
    if (has_any)
        return process_lacks_names(process)
                   ? "has announced only some of its code, so the rest is shown by region"
                   : NULL;
    if (process->was_sampled_in_generated_code)
        return "ran generated code without announcing it, so that code is shown by region";
    /* Without our hints, a runtime that only interprets hides its program's functions too. */
    if (process->runtime && process->was_sampled && !process->session->hints &&
        !process->runtime->is_named_without_hints)
        return "does not announce its code, so only the runtime's own functions are named";
    return NULL;
}

/* The library with which a program that we do not know may have built its JIT, or NULL. */
static const struct runtime *linked_runtime(const struct recorded_process *process)
{
    const struct range_map *mappings = &process->space.mappings;
    for (const struct range *range = range_map_next(mappings, 0); range;
         range = range_map_next(mappings, range->end)) {
        const struct binary *binary = ((const struct mapping *)range->value)->binary;
        const struct runtime *runtime = binary->elf ? runtime_of_binary(binary->path) : NULL;
        if (runtime && runtime->is_library && !runtime->owns_what_it_calls)
            return runtime;
    }
    return NULL;
}

/* What an adapter said of why it gave up, or NULL. The caller frees it. */
static char *read_excuse(const struct recorded_process *process)
{
    const struct hints *hints = process->session->hints;
    if (!hints || !hints_directory(hints) || !process->runtime || !process->was_sampled)
        return NULL;
    AUTO(free)
    char *path =
        xformat("%s/" JBI_EXCUSE_PREFIX "%d", hints_directory(hints), process->identity.inner_pid);
    char *excuse = read_file_start(path, JBI_MAX_EXCUSE_BYTES);
    remove_own_file(path);
    if (excuse)
        excuse[strcspn(excuse, "\n")] = '\0';
    return excuse;
}

void announcements_finish(struct recorded_process *process)
{
    struct announcements *announcements = &process->announcements;
    bool has_no_journal = library_lacks_journal(process);
    library_finish(process);
    VEC_FOR (follower, announcements->followers)
        follower_finish(*follower);
    VEC_FREE(announcements->followers);
    heirs_finish(process);
    gdb_watch_finish(process);

    const char *cause = cause_of_gaps(process);
    const struct runtime *runtime =
        process->owner_of_unnamed ? process->owner_of_unnamed : process->runtime;
    if (cause && !runtime)
        runtime = linked_runtime(process);
    const char *how = runtime ? runtime->how_to_get_names : NULL;
    AUTO(free) char *excuse = read_excuse(process);
    const struct hints *hints = process->session->hints;
    bool has_hints = hints && hints_our_value(hints, JBI_RECORDER_VARIABLE);
    const char *obstacle = cause && has_hints && runtime ? runtime_obstacle(runtime, hints) : NULL;
    if (cause && has_no_journal)
        session_note(
            process->session, NOTE_WARNING,
            "%s lacks names: its libjitbeacon started no journal. Look for a full disk, or "
            "a low limit on open files or on their size ('ulimit -n -f')",
            process->name);
    else if (excuse)
        session_note(process->session, NOTE_INFO, "%s lacks names: %s", process->name, excuse);
    else if (cause && obstacle)
        session_note(process->session, NOTE_INFO, "%s lacks names: %s", process->name, obstacle);
    else if (cause)
        session_note(process->session, NOTE_INFO, "%s %s. %s", process->name, cause,
                     how ? how
                         : "To get names, have its JIT write a jitdump (jit-PID.dump) or a perf "
                           "map (/tmp/perf-PID.map).");
}
