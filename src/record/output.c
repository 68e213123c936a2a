#include "record/output.h"

#include "base/span.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Someone else's link, as in a shared directory, is not followed: it is the earlier profile. */
static char *resolve(const char *path)
{
    struct stat link;
    bool is_trusted_link = lstat(path, &link) == 0 && S_ISLNK(link.st_mode) &&
                           (link.st_uid == geteuid() || link.st_uid == 0);
    char *target = is_trusted_link ? realpath(path, NULL) : NULL;
    return target ? target : xstrdup(path);
}

/* 0, or why what is at `path` could not be renamed. */
static int check_replaceable(const char *path)
{
    struct statx file;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &file) < 0)
        return errno == ENOENT && *path ? 0 : errno;
    if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return EBUSY;
    /* It needs the same rights as a rename, and Linux checks those before the file's type. */
    return rmdir(path) < 0 && errno != ENOTDIR && errno != ENOENT ? errno : 0;
}

static int create(const char *path, struct output *output)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return output->fd < 0 ? errno : 0;
    }
    path = output->path;
    int os_errno = check_replaceable(path);
    if (os_errno)
        return os_errno;
    AUTO(free) char *directory = xformat("%.*s.", (int)(file_name_of(path) - path), path);
    output->fd = open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    if (output->fd < 0) {
        AUTO(free) char *temporary = xformat("%s.XXXXXX", path);
        output->fd = mkostemp(temporary, O_CLOEXEC);
        if (output->fd < 0)
            return errno;
        output->temporary = TAKE(temporary);
    }
    output->is_provisional = true;
    return 0;
}

const char *output_advice(int os_errno)
{
    switch (os_errno) {
    case EFBIG:
        return "raise the limit on the size of files, which 'ulimit -f' shows";
    case ENOSPC:
    case EDQUOT:
        return "make room, or choose another place with -o FILE";
    default:
        return "choose another place with -o FILE";
    }
}

struct error *output_open(const char *path, struct output *output)
{
    *output = (struct output){.fd = -1, .path = resolve(path)};
    int os_errno = create(path, output);
    if (!os_errno)
        return NULL;
    output_close(output);
    return error_suggest(error_os(os_errno, "cannot write the profile to %s", path), "%s",
                         output_advice(os_errno));
}

/* These two return whether they succeeded, and set errno if not. */

static bool set_earlier_aside(const char *path)
{
    AUTO(free) char *old = xformat("%s.old", path);
    if (rename(path, old) == 0 || errno == ENOENT)
        return true;
    AUTO(free) char *other = xformat("%s.XXXXXX", path);
    AUTO(close) int fd = mkostemp(other, O_CLOEXEC);
    return fd >= 0 && rename(path, other) == 0;
}

static bool give_name(const struct output *output)
{
    if (output->temporary)
        return rename(output->temporary, output->path) == 0;
    AUTO(free) char *nameless = xformat("/proc/self/fd/%d", output->fd);
    return linkat(AT_FDCWD, nameless, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW) == 0;
}

void output_commit(struct output *output)
{
    enum { ATTEMPTS = 8 }; /* Another recorder may take the name in between. */
    for (int i = 0; output->is_provisional && i < ATTEMPTS; i++) {
        output->commit_errno = set_earlier_aside(output->path) && give_name(output) ? 0 : errno;
        if (output->commit_errno != EEXIST)
            break;
    }
    output->is_provisional = false;
}

int output_close(struct output *output)
{
    int os_errno = output->fd >= 0 && close(output->fd) < 0 ? errno : output->commit_errno;
    if (output->is_provisional && output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){.fd = -1};
    return os_errno;
}
