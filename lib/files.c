#include "lib/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Out of the way of a host that counts on low numbers, or that has closed its standard streams. */
enum { LOWEST_FD = 200 };

const char *jbi_output_directory(void)
{
    const char *directory = secure_getenv("JITBEACON_DIR");
    return directory && *directory ? directory : ".";
}

int jbi_file_adopt(struct jbi_file *file, int fd)
{
    file->fd = -1;
    if (fd < 0)
        return -errno;
    int high_fd = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_FD);
    if (high_fd >= 0) {
        close(fd);
        fd = high_fd;
    }
    struct stat status = {0};
    fstat(fd, &status);
    *file = (struct jbi_file){fd, status.st_dev, status.st_ino};
    return 0;
}

static bool join(char path[static PATH_MAX], const char *directory, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX;
}

void jbi_file_remove(const char *directory, const char *name)
{
    char path[PATH_MAX];
    if (join(path, directory, name))
        unlink(path);
}

int jbi_file_create(struct jbi_file *file, const char *directory, const char *name, int flags)
{
    char path[PATH_MAX];
    file->fd = -1;
    if (!join(path, directory, name))
        return -ENAMETOOLONG;
    return jbi_file_adopt(file, open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | flags, 0600));
}

bool jbi_file_is_ours(const struct jbi_file *file)
{
    struct stat status;
    return file->fd >= 0 && fstat(file->fd, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

bool jbi_file_may_grow_to(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

void jbi_file_close(struct jbi_file *file)
{
    if (jbi_file_is_ours(file))
        close(file->fd);
    file->fd = -1;
}
