#include "report/destination.h"

#include "base/file.h"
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
    char buffer[64 << 10];
};

static const char *volatile unfinished_path;

static void remove_unfinished_and_die(int signal_number)
{
    if (unfinished_path)
        unlink(unfinished_path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_if_interrupted(const char *path)
{
    static const int interruptions[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    unfinished_path = path;
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        if (signal(interruptions[i], remove_unfinished_and_die) == SIG_IGN)
            signal(interruptions[i], SIG_IGN);
    }
}

/* stdio remembers that a write failed, but not why. */
static ssize_t write_keeping_errno(void *cookie, const char *data, size_t size)
{
    struct destination *output = cookie;
    if (!output->write_errno)
        output->write_errno = file_write_all(output->fd, data, size);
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

static int open_temporary(struct destination *output, mode_t mode)
{
    const char *path = output->final_path;
    AUTO(free)
    char *temporary = xformat("%.*s.jitbeacon-XXXXXX", (int)(file_name_of(path) - path), path);
    output->fd = mkostemp(temporary, O_CLOEXEC);
    if (output->fd < 0)
        return errno;
    output->temporary_path = TAKE(temporary);
    remove_if_interrupted(output->temporary_path);
    fchmod(output->fd, mode); /* Some file systems have no modes. */
    return 0;
}

static int open_path(struct destination *output, const char *path, mode_t mode)
{
    struct stat existing, standard;
    if (stat(path, &existing) < 0) {
        if (errno != ENOENT || !*path)
            return errno;
        output->final_path = xstrdup(path);
        return open_temporary(output, without_umask(mode));
    }
    /* /dev/stdout may lead to a file that the shell opened for appending. */
    if (fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&existing, &standard))
        return 0;
    if (!S_ISREG(existing.st_mode)) {
        output->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return output->fd < 0 ? errno : 0;
    }
    output->final_path = realpath(path, NULL);
    if (!output->final_path || access(path, W_OK) < 0)
        return errno;
    return open_temporary(output, existing.st_mode & ACCESSPERMS);
}

static bool would_overwrite(const char *path, const char *input_path)
{
    struct stat input, target;
    return input_path && stat(input_path, &input) == 0 && S_ISREG(input.st_mode) &&
           (path ? stat(path, &target) : fstat(STDOUT_FILENO, &target)) == 0 &&
           is_same_file(&input, &target);
}

struct error *destination_open(const char *path, const char *input_path, mode_t mode,
                               struct destination **result)
{
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    AUTO(destination_close) struct destination *output = xcalloc(1, sizeof *output);
    output->name = path ? path : "standard output";
    output->fd = STDOUT_FILENO;
    if (would_overwrite(path, input_path))
        return error_suggest(error_new("cannot write to %s: it is the input", output->name),
                             "choose another file");
    int os_errno = path ? open_path(output, path, mode) : 0;
    if (os_errno)
        return error_suggest(error_os(os_errno, "cannot write to %s", path),
                             "choose a file in a directory that you may write to");

    /* So that these arrive as errors from write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    output->stream = must_allocate(
        fopencookie(output, "w", (cookie_io_functions_t){.write = write_keeping_errno}));
    setvbuf(output->stream, output->buffer, _IOFBF, sizeof output->buffer);
    __fsetlocking(output->stream, FSETLOCKING_BYCALLER);
    *result = TAKE(output);
    return NULL;
}

FILE *destination_stream(const struct destination *output)
{
    return output->stream;
}

struct error *destination_commit(struct destination *output)
{
    fflush(output->stream);
    if (output->write_errno && output->write_errno != EPIPE)
        return error_os(output->write_errno, "cannot write to %s", output->name);
    if (!output->temporary_path)
        return NULL;
    int fd = output->fd;
    output->fd = -1;
    if (close(fd) < 0 || rename(output->temporary_path, output->final_path) < 0)
        return error_os(errno, "cannot write to %s", output->name);
    unfinished_path = NULL;
    free(TAKE(output->temporary_path));
    return NULL;
}

void destination_close(struct destination *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->fd >= 0 && output->fd != STDOUT_FILENO)
        close(output->fd);
    if (output->temporary_path) {
        unlink(output->temporary_path);
        unfinished_path = NULL;
    }
    free(output->temporary_path);
    free(output->final_path);
    free(output);
}
