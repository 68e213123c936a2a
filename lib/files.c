#include "lib/files.h"

#include "lib/journal_format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Out of the way of a host that counts on low numbers, or that has closed its standard streams. */
enum { LOWEST_FD = 200 };

enum { MAX_NAME_ATTEMPTS = 1000 };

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

int jbi_file_allocate(const struct jbi_file *file, uint64_t offset, uint64_t size)
{
    if (!jbi_file_is_ours(file))
        return -EBADF;
    if (!jbi_file_may_grow_to(offset + size))
        return -EFBIG;
    int os_errno;
    while ((os_errno = posix_fallocate(file->fd, (off_t)offset, (off_t)size)) == EINTR)
        continue;
    return -os_errno;
}

void *jbi_file_mark(const struct jbi_file *file)
{
    void *marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0);
    return marker == MAP_FAILED ? NULL : marker;
}

const char *jbi_recorder_directory(void)
{
    static char directory[PATH_MAX];
    static bool has_read;
    const char *value = has_read ? NULL : secure_getenv(JBI_RECORDER_VARIABLE);
    if (value)
        strncpy(directory, value, sizeof directory - 1);
    has_read = true;
    return directory;
}

/* An earlier program with this pid, before an exec or long ago, keeps its file. */
static int start_in(const struct jbi_file_start *start, const char *directory, const char *prefix)
{
    char name[64];
    int rc = -EEXIST;
    for (int attempt = 0; rc == -EEXIST && attempt < MAX_NAME_ATTEMPTS; attempt++) {
        if (attempt)
            snprintf(name, sizeof name, "%s%d-%d%s", prefix, getpid(), attempt, start->suffix);
        else
            snprintf(name, sizeof name, "%s%d%s", prefix, getpid(), start->suffix);
        rc = jbi_file_create(start->file, directory, name, 0);
    }
    if (rc == 0 && (rc = start->begin(start->context)) < 0) {
        jbi_file_close(start->file);
        jbi_file_remove(directory, name);
    }
    return rc;
}

int jbi_file_start_own(const struct jbi_file_start *start)
{
    return start_in(start, jbi_output_directory(), "jitbeacon-");
}

int jbi_file_start_recorders(const struct jbi_file_start *start, bool only_in_memory)
{
    if (!only_in_memory && *jbi_recorder_directory() &&
        start_in(start, jbi_recorder_directory(), JBI_RECORDER_PREFIX) == 0)
        return 0;
    /* As another user or in a container, we cannot reach its directory, but it can reach us. */
    char name[64];
    snprintf(name, sizeof name, JBI_RECORDER_PREFIX "memory%s", start->suffix);
    int rc = jbi_file_adopt(start->file, memfd_create(name, MFD_CLOEXEC));
    if (rc == 0 && (rc = start->begin(start->context)) < 0)
        jbi_file_close(start->file);
    return rc;
}
