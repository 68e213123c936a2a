#include "report/destination.h"

#include "base/file.h"
#include "base/interruption.h"
#include "base/progress.h"
#include "base/span.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>

struct destination {
    FILE *stream;
    const char *name;
    char *final_path, *temporary_path;
    int fd, write_errno;
    bool is_regular;
    char buffer[64 << 10];
};

static const char *volatile unfinished_path;

static void remove_unfinished(void)
{
    if (unfinished_path)
        unlink(unfinished_path);
}

/* stdio remembers that a write failed, but not why. */
static ssize_t write_keeping_errno(void *cookie, const char *data, size_t size)
{
    struct destination *destination = cookie;
    if (!destination->is_regular) /* A pipe may lead to the terminal too. */
        progress_disable();
    if (!destination->write_errno)
        destination->write_errno = file_write_all(destination->fd, data, size);
    return (ssize_t)size;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static mode_t without_umask(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}

/* These two return 0 or an errno value. */

static int open_temporary(struct destination *destination, mode_t mode)
{
    const char *path = destination->final_path;
    AUTO(free)
    char *temporary = xformat("%.*s.jitbeacon-XXXXXX", (int)(file_name_of(path) - path), path);
    tidy_up_if_interrupted(remove_unfinished);
    interruptions_hold();
    destination->fd = mkostemp(temporary, O_CLOEXEC);
    int os_errno = destination->fd < 0 ? errno : 0;
    if (!os_errno) {
        unfinished_path = destination->temporary_path = TAKE(temporary);
        fchmod(destination->fd, mode); /* Some file systems have no modes. */
    }
    interruptions_release();
    return os_errno;
}

static int open_path(struct destination *destination, const char *path, mode_t mode)
{
    struct stat existing, standard;
    if (stat(path, &existing) < 0) {
        if (errno != ENOENT || !*path)
            return errno;
        destination->final_path = xstrdup(path);
        return open_temporary(destination, without_umask(mode));
    }
    /* /dev/stdout may lead to a file that the shell opened for appending. */
    if (fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&existing, &standard))
        return 0;
    if (!S_ISREG(existing.st_mode)) {
        destination->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return destination->fd < 0 ? errno : 0;
    }
    destination->final_path = realpath(path, NULL);
    if (!destination->final_path || access(path, W_OK) < 0)
        return errno;
    return open_temporary(destination, existing.st_mode & (mode & S_IRWXO ? ACCESSPERMS : S_IRWXU));
}

static bool would_overwrite(const char *path, const char *input_path)
{
    struct stat input, target;
    return stat(input_path, &input) == 0 && S_ISREG(input.st_mode) &&
           (path ? stat(path, &target) : fstat(STDOUT_FILENO, &target)) == 0 &&
           is_same_file(&input, &target);
}

struct error *destination_open(const char *path, const char *const *inputs, mode_t mode,
                               struct destination **result)
{
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    AUTO(destination_close) struct destination *destination = xcalloc(1, sizeof *destination);
    destination->name = path ? path : "standard output";
    destination->fd = STDOUT_FILENO;
    for (; inputs && *inputs; inputs++)
        if (would_overwrite(path, *inputs))
            return error_suggest(
                error_new("cannot write to %s: it is the input", destination->name),
                "choose another file");
    int os_errno = path ? open_path(destination, path, mode) : 0;
    if (os_errno)
        return error_suggest(error_os(os_errno, "cannot write to %s", path),
                             "choose a file in a directory that you may write to");

    struct stat status;
    destination->is_regular = fstat(destination->fd, &status) == 0 && S_ISREG(status.st_mode);
    /* So that these arrive as errors from write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    destination->stream = must_allocate(
        fopencookie(destination, "w", (cookie_io_functions_t){.write = write_keeping_errno}));
    setvbuf(destination->stream, destination->buffer, _IOFBF, sizeof destination->buffer);
    __fsetlocking(destination->stream, FSETLOCKING_BYCALLER);
    *result = TAKE(destination);
    return NULL;
}

FILE *destination_stream(const struct destination *destination)
{
    return destination->stream;
}

int destination_fd(const struct destination *destination)
{
    return destination->fd;
}

void destination_wrote(struct destination *destination, int os_errno)
{
    if (!destination->write_errno)
        destination->write_errno = os_errno;
}

struct error *destination_commit(struct destination *destination)
{
    fflush(destination->stream);
    if (destination->write_errno && destination->write_errno != EPIPE)
        return error_os(destination->write_errno, "cannot write to %s", destination->name);
    if (!destination->temporary_path)
        return NULL;
    /* Some file systems tell of a full disk only now, and a crash must not leave an empty file in
     * the place of a good one. */
    if (access(destination->final_path, F_OK) == 0 && fdatasync(destination->fd) < 0 &&
        errno != EINVAL)
        return error_os(errno, "cannot write to %s", destination->name);
    int fd = destination->fd;
    destination->fd = -1;
    if (close(fd) < 0 || rename(destination->temporary_path, destination->final_path) < 0)
        return error_os(errno, "cannot write to %s", destination->name);
    unfinished_path = NULL;
    free(TAKE(destination->temporary_path));
    return NULL;
}

void destination_close(struct destination *destination)
{
    if (destination->stream)
        fclose(destination->stream);
    if (destination->fd >= 0 && destination->fd != STDOUT_FILENO)
        close(destination->fd);
    if (destination->temporary_path) {
        unlink(destination->temporary_path);
        unfinished_path = NULL;
    }
    free(destination->temporary_path);
    free(destination->final_path);
    free(destination);
}
