#include "record/output.h"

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

static int set_aside(struct output *output)
{
    AUTO(free) char *aside = xformat("%s.XXXXXX", output->path);
    AUTO(close) int fd = mkostemp(aside, O_CLOEXEC);
    if (fd < 0)
        return errno;
    if (rename(output->path, aside) < 0) {
        int os_errno = errno;
        unlink(aside);
        return os_errno;
    }
    output->set_aside = TAKE(aside);
    return 0;
}

static int create(const char *path, struct output *output)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return output->fd < 0 ? errno : 0;
    }
    int os_errno = lstat(output->path, &status) == 0 ? set_aside(output) : 0;
    if (os_errno)
        return os_errno;
    output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    output->is_provisional = output->fd >= 0;
    return output->fd < 0 ? errno : 0;
}

struct error *output_open(const char *path, struct output *output)
{
    *output = (struct output){.fd = -1, .path = resolve(path)};
    int os_errno = create(path, output);
    if (!os_errno)
        return NULL;
    output_close(output);
    return error_suggest(error_os(os_errno, "cannot write the profile to %s", path),
                         "choose another place with -o FILE");
}

void output_commit(struct output *output)
{
    output->is_provisional = false;
    if (!output->set_aside)
        return;
    AUTO(free) char *old = xformat("%s.old", output->path);
    rename(output->set_aside, old); /* If this fails, it is still there under its other name. */
    free(TAKE(output->set_aside));
}

int output_close(struct output *output)
{
    int os_errno = output->fd >= 0 && close(output->fd) < 0 ? errno : 0;
    if (output->set_aside)
        rename(output->set_aside, output->path);
    else if (output->is_provisional)
        unlink(output->path);
    free(output->set_aside);
    free(output->path);
    *output = (struct output){.fd = -1};
    return os_errno;
}
