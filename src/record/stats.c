#include "record/stats.h"

#include "base/clock.h"
#include "base/file.h"
#include "lib/registry/layout.h"
#include "record/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { PATIENCE_S = 3, STEP_WORDS = 1024 };

/* See lib/stats/layout.h. */
struct view {
    struct jbi_stats_mirror *mirror;
    size_t bytes;
};

static void view_close(struct view *view)
{
    if (view->mirror)
        munmap(view->mirror, view->bytes);
    view->mirror = NULL;
}

/* Only the seal keeps the process from cutting the file short under us. */
static bool view_open(const struct proc_descriptors *at, int inner_pid, struct view *view)
{
    if (strcmp(at->target, "/memfd:" JBI_STATS_FILE_NAME PROC_DELETED_MARK) != 0)
        return false;
    AUTO(close)
    int fd = openat(at->directory_fd, at->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 ||
        (size_t)status.st_size < sizeof *view->mirror + sizeof(struct jbi_stats_tables))
        return false;
    view->bytes = MIN((size_t)status.st_size, sizeof *view->mirror + JBI_STATS_MAX_BYTES);
    void *mapped = mmap(NULL, view->bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    view->mirror = mapped;
    if (JBI_LOAD(view->mirror->magic) != JBI_STATS_MAGIC ||
        view->mirror->pid != (uint64_t)inner_pid)
        view_close(view);
    return view->mirror != NULL;
}

static struct error *view_find(int pid, struct view *view)
{
    PROC_DESCRIPTORS(descriptors, pid);
    if (!descriptors.directory && errno == ENOENT)
        return error_suggest(error_new("there is no process %d", pid), "look its id up with ps");
    if (!descriptors.directory)
        return error_suggest(error_os(errno, "cannot read the statistics of process %d", pid),
                             "run this as the user who owns the process");
    struct proc_identity identity = {.inner_pid = pid};
    proc_read_identity(pid, &identity);
    while (proc_descriptors_next(&descriptors))
        if (view_open(&descriptors, identity.inner_pid, view))
            return NULL;
    return error_suggest(error_os(ENODATA, "process %d shows no statistics", pid),
                         "its JIT has to use libjitbeacon; if so, run 'jitbeacon ctl -p PID enable "
                         "stats', or start it with JITBEACON=stats");
}

/* The tables as they were when the ring had `position` entries. */
struct copy {
    uint64_t *words;
    bool *is_undone;
    size_t count;
    uint64_t position;
};

static void copy_free(struct copy *copy)
{
    free(copy->words);
    free(copy->is_undone);
}

/* The first entry for a word has the value that we want. False if the writer has lapped us. */
static bool undo_new_writes(const struct jbi_stats_mirror *mirror, struct copy *copy)
{
    uint64_t first = copy->position, end = JBI_LOAD(mirror->written);
    if (end - first >= JBI_STATS_UNDO_WORDS)
        return false;
    for (; copy->position != end; copy->position++) {
        const struct jbi_stats_undo *undo = &mirror->ring[copy->position % JBI_STATS_UNDO_WORDS];
        uint64_t word = JBI_LOAD(undo->word);
        if (word < copy->count && !copy->is_undone[word]) {
            copy->words[word] = JBI_LOAD(undo->old_value);
            copy->is_undone[word] = true;
        }
    }
    return JBI_LOAD(mirror->written) - first < JBI_STATS_UNDO_WORDS;
}

static bool copy_take(const struct view *view, struct copy *copy)
{
    const struct jbi_stats_mirror *mirror = view->mirror;
    size_t room = (view->bytes - sizeof *mirror) / sizeof *mirror->words;
    /* Allocating comes first, since the ring runs on from the moment that we choose. */
    *copy = (struct copy){xcalloc(room, sizeof *copy->words), xcalloc(room, sizeof(bool)), 0, 0};
    copy->position = JBI_LOAD(mirror->committed);
    copy->count = JBI_LOAD(mirror->words[offsetof(struct jbi_stats_tables, size) / 8]) / 8;
    if (copy->count > room)
        return false;
    for (size_t word = 0; word < copy->count;) {
        for (size_t end = MIN(word + STEP_WORDS, copy->count); word < end; word++)
            if (!copy->is_undone[word])
                copy->words[word] = JBI_LOAD(mirror->words[word]);
        if (!undo_new_writes(mirror, copy))
            return false;
    }
    return true;
}

static struct error *decode(int pid, const struct copy *copy, struct jbi_snapshot **snapshot)
{
    struct jbi_snapshot_request request = {.tables = (const void *)copy->words,
                                           .size = copy->count * sizeof *copy->words};
    int rc = jbi_snapshot_copy(&request, snapshot);
    if (rc == -EBADMSG)
        return error_suggest(error_new("the statistics of process %d are damaged", pid),
                             "switch its sink \"stats\" off and on again");
    return rc < 0 ? error_os(-rc, "cannot copy the statistics of process %d", pid) : NULL;
}

struct error *stats_read(int pid, struct jbi_snapshot **snapshot)
{
    for (uint64_t deadline_ns = now_ns() + PATIENCE_S * NS_PER_S; now_ns() < deadline_ns;) {
        CLEANUP(view_close) struct view view = {0};
        CLEANUP(copy_free) struct copy copy = {0};
        TRY(view_find(pid, &view));
        if (view.mirror && copy_take(&view, &copy))
            return decode(pid, &copy, snapshot);
        usleep(1000);
    }
    return error_suggest(
        error_new("the statistics of process %d change faster than they can be read", pid),
        "try again, or stop it for a moment with 'kill -STOP %d'", pid);
}
