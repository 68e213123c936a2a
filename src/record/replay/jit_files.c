/* Finds the jitdumps and perf maps of a recording, where they were written or beside the perf.data.
 * Process ids repeat, so a file of the right name may be of another run. */
#include "base/span.h"
#include "formats/jitdump/clock.h"
#include "record/replay/jit.h"
#include "runtimes/files.h"

#include <fcntl.h>
#include <fnmatch.h>

#define SLACK_NS (2 * NS_PER_S)

struct dump_walk {
    const struct jit_dump *dump;
    jitdump_visit_fn *visit;
    void *context;
    uint64_t released;
};

static void visit_and_release(void *context, const struct jitdump_record *record,
                              struct cursor bytes)
{
    enum { STEP_BYTES = 256 << 10 };
    struct dump_walk *walk = context;
    walk->visit(walk->context, record, bytes);
    for (; record->offset - walk->released >= STEP_BYTES; walk->released += STEP_BYTES)
        file_view_release_pages(walk->dump->contents.data + walk->released, STEP_BYTES);
}

void jit_walk_dump(const struct jit_dump *dump, jitdump_visit_fn *visit, void *context)
{
    const struct file_contents *contents = &dump->contents;
    jitdump_walk(&(struct source_file){dump->path, contents->data, contents->size},
                 visit_and_release, &(struct dump_walk){dump, visit, context, 0});
    file_view_release_pages(contents->data, contents->size);
}

static void survey_record(void *context, const struct jitdump_record *record, struct cursor bytes)
{
    (void)bytes;
    struct jit_dump *dump = context;
    if (record->id == JITDUMP_HEADER)
        dump->counts_cycles = record->header.flags == JITDUMP_FLAG_ARCH_TIMESTAMP;
    dump->has_moves |= record->id == JITDUMP_MOVE;
    if (record->id != JITDUMP_LOAD)
        return;
    dump->first_ns = dump->load_count++ ? dump->first_ns : record->time;
    dump->last_ns = MAX(dump->last_ns, record->time);
}

static bool is_of_other_run(const struct replay *replay, const struct jit_dump *dump)
{
    if (!replay->is_monotonic || dump->counts_cycles || !dump->first_ns ||
        dump->first_ns >= JITDUMP_MIN_CALENDAR_NS)
        return false;
    return dump->last_ns + SLACK_NS < dump->owner->start_ns ||
           (dump->marker_ns && dump->first_ns > replay->data.last_record_ns + SLACK_NS);
}

/* Returns NULL, or why the file is not the one. */
static const char *try_dump(const struct replay *replay, struct jit_dump *dump, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return "is missing";
    AUTO(error_free) struct error *error = file_contents_open(path, &dump->contents);
    if (error)
        return "cannot be read by this user";
    dump->path = xstrdup(path);
    dump->first_ns = dump->last_ns = dump->load_count = 0;
    jit_walk_dump(dump, survey_record, dump);
    if (!is_of_other_run(replay, dump))
        return NULL;
    file_contents_close(&dump->contents);
    dump->contents = (struct file_contents){0};
    free(TAKE(dump->path));
    return "is of another run";
}

static struct jit_dump *add_dump(struct replay *replay, struct replayed_process *process,
                                 const char *path, uint64_t marker_ns)
{
    struct jit_dump *dump = xmalloc(sizeof *dump);
    *dump = (struct jit_dump){xstrdup(path), .owner = process, .next = process->dumps,
                              .marker_ns = marker_ns};
    process->dumps = dump;
    process->has_generated_code = true;
    VEC_PUSH(replay->dumps, dump);
    /* What was moved along with the perf.data is surer than what is at the old place now. */
    AUTO(free) char *beside = xformat("%s%s", replay->directory, file_name_of(path));
    const char *first = try_dump(replay, dump, beside);
    const char *second = first && strcmp(beside, path) != 0 ? try_dump(replay, dump, path) : first;
    dump->problem = second && strcmp(second, "is missing") == 0 ? first : second;
    return dump;
}

static struct jit_dump *find_dump(const struct replayed_process *process, const char *path)
{
    for (; process; process = process->forked_from)
        for (struct jit_dump *dump = process->dumps; dump; dump = dump->next)
            if (strcmp(dump->marked_path, path) == 0)
                return dump;
    return NULL;
}

bool jit_take_marker(struct replay *replay, struct replayed_process *process,
                     const struct perf_record *record)
{
    if (!strstr(record->name, ".dump"))
        return false;
    AUTO(free) char *path = proc_path_before_deletion(record->name);
    if (fnmatch("jit-*.dump", file_name_of(path), 0) != 0)
        return false;
    if (find_dump(process, path))
        return true;
    /* After an exec the pid is the same, and so is the name of the file. */
    struct jit_dump *overwritten = find_dump(process->earlier, path);
    if (overwritten)
        overwritten->end_ns = process->start_ns;
    struct jit_dump *dump = add_dump(replay, process, path, record->time_ns);
    dump->begin_ns = overwritten ? process->start_ns : 0;
    return true;
}

bool jit_take_injected(struct replay *replay, struct replayed_process *process,
                       const struct perf_record *record)
{
    const char *name = file_name_of(record->name), *prefix = "jitted-";
    if (!starts_with(name, prefix) || !ends_with(name, ".so"))
        return false;
    AUTO(free)
    char *path = xformat("%.*sjit-%lu.dump", (int)(name - record->name), record->name,
                         strtoul(name + strlen(prefix), NULL, 10));
    struct jit_dump *dump = find_dump(process, path);
    if (!dump) {
        dump = add_dump(replay, process, path, 0);
        dump->problem = NULL; /* The files that perf made will do. */
    }
    return dump->path;
}

void jit_seek_unmarked_dump(struct replay *replay, struct replayed_process *process)
{
    AUTO(free) char *path = xformat("%sjit-%d.dump", replay->directory, process->pid);
    if (access(path, F_OK) == 0)
        add_dump(replay, process, path, 0);
}

static uint64_t statx_ns(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Anyone may have put it there, at any time. */
static const char *doubt_about_shared_map(const struct replay *replay,
                                          const struct replayed_process *process,
                                          const struct statx *map)
{
    uint64_t calendar_offset_ns = replay->data.calendar_offset_ns;
    uid_t recorder = replay->status.st_uid;
    if (!S_ISREG(map->stx_mode))
        return "it is not a regular file";
    if (recorder && map->stx_uid && map->stx_uid != recorder && map->stx_uid != geteuid())
        return "it belongs to another user";
    if (replay->is_of_other_host)
        return "the recording is from another machine";
    if (calendar_offset_ns && process->start_ns &&
        statx_ns(map->stx_mtime) + SLACK_NS < process->start_ns + calendar_offset_ns)
        return "it is older than the process";
    /* A JVM may write its map on request, after perf has ended. */
    uint64_t grace_ns = 3600 * NS_PER_S;
    if (map->stx_mask & STATX_BTIME &&
        statx_ns(map->stx_btime) > replay->end_calendar_ns + grace_ns)
        return "it was made long after the recording";
    return NULL;
}

char *jit_find_map(struct replay *replay, const struct replayed_process *process)
{
    AUTO(free) char *beside = xformat("%sperf-%d.map", replay->directory, process->pid);
    AUTO(free) char *shared = xformat(SHARED_TMP "/perf-%d.map", process->pid);
    struct stat status;
    if (strcmp(beside, shared) != 0 && stat(beside, &status) == 0 && S_ISREG(status.st_mode))
        return TAKE(beside);
    struct statx map;
    if (statx(AT_FDCWD, shared, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &map) < 0)
        return NULL;
    const char *doubt = doubt_about_shared_map(replay, process, &map);
    if (doubt)
        session_note(&replay->session, NOTE_WARNING,
                     "ignored %s: %s; if it is the right one, copy it beside the perf.data", shared,
                     doubt);
    return doubt ? NULL : TAKE(shared);
}

struct replayed_process *jit_writer_of(const struct replay *replay, const struct jit_dump *dump,
                                       const struct event *event)
{
    struct replayed_process *writer =
        event->writer_pid ? u64map_get_pointer(&replay->processes, event->writer_pid) : NULL;
    for (; writer; writer = writer->earlier)
        for (const struct replayed_process *at = writer; at; at = at->forked_from)
            if (at == dump->owner)
                return writer;
    return dump->owner;
}

void jit_free_dumps(struct replay *replay)
{
    VEC_FOR (slot, replay->dumps) {
        struct jit_dump *dump = *slot;
        file_contents_close(&dump->contents);
        VEC_FREE(dump->changes);
        arena_free(&dump->tables);
        free(dump->marked_path);
        free(dump->path);
        free(dump);
    }
    VEC_FREE(replay->dumps);
}
