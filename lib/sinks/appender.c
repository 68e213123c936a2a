#include "lib/sinks/appender.h"

#include "lib/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_PENDING_BYTES = 16 << 20,
    OPEN_FLAGS = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY,
};

static int create(struct jbi_appender *appender, const char *path)
{
    appender->end = appender->complete_before_ns = 0;
    return jbi_file_adopt(&appender->file, open(path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600));
}

static int open_existing(struct jbi_file *file, const char *path, struct stat *status)
{
    int rc = jbi_file_adopt(file, open(path, OPEN_FLAGS));
    if (rc < 0)
        return rc == -EACCES ? -EPERM : rc;
    if (fstat(file->fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_uid != geteuid())
        rc = -EPERM;
    else if (status->st_nlink != 1)
        rc = -ELOOP;
    if (rc < 0)
        jbi_file_close(file);
    return rc;
}

static bool is_as_we_left_it(const struct jbi_appender *appender, const struct stat *status)
{
    return appender->is_shared || (uint64_t)status->st_size == appender->end;
}

static bool reopen(struct jbi_appender *appender, struct stat *status)
{
    struct jbi_file file;
    if (!appender->path || open_existing(&file, appender->path, status) < 0)
        return false;
    /* A new file may get the inode of a removed one, but will hardly have caught up in size. */
    if (file.device != appender->file.device || file.inode != appender->file.inode ||
        (uint64_t)status->st_size < appender->end || !is_as_we_left_it(appender, status)) {
        jbi_file_close(&file);
        return false;
    }
    appender->file = file;
    return true;
}

bool jbi_appender_resume(struct jbi_appender *appender)
{
    struct stat status;
    return appender->pid == getpid() && reopen(appender, &status);
}

int jbi_appender_open(struct jbi_appender *appender, const char *path, struct stat *status)
{
    free(appender->path);
    appender->path = NULL;
    appender->pid = getpid();
    int rc = create(appender, path);
    if (rc == -EEXIST && (rc = open_existing(&appender->file, path, status)) == 0) {
        appender->end = (uint64_t)status->st_size;
        rc = 1;
    }
    if (rc >= 0 && !(appender->path = realpath(path, NULL))) {
        rc = -errno;
        jbi_file_close(&appender->file);
    }
    return rc;
}

int jbi_appender_replace(struct jbi_appender *appender)
{
    jbi_file_close(&appender->file);
    return unlink(appender->path) < 0 ? -errno : create(appender, appender->path);
}

/* Unless another writer has added to the file since, whose lines would go too. */
static void take_back(int fd, size_t size)
{
    struct stat status;
    off_t end = lseek(fd, 0, SEEK_CUR);
    if (size && fstat(fd, &status) == 0 && status.st_size == end)
        while (ftruncate(fd, end - (off_t)size) < 0 && errno == EINTR)
            continue;
}

static int write_pending(const struct jbi_appender *appender)
{
    const struct jbi_buffer *pending = &appender->pending;
    for (size_t done = 0; done < pending->size;) {
        ssize_t count = write(appender->file.fd, pending->data + done, pending->size - done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            int rc = count ? -errno : -ENOSPC;
            take_back(appender->file.fd, done);
            return rc;
        }
    }
    return 0;
}

int jbi_appender_flush(struct jbi_appender *appender)
{
    if (appender->pending.failed)
        return -ENOMEM;
    if (!appender->pending.size)
        return 0;
    /* The host may have closed the descriptor, and the number may now be one of its own files. */
    struct stat status;
    bool is_ours = fstat(appender->file.fd, &status) == 0 &&
                   status.st_dev == appender->file.device && status.st_ino == appender->file.inode;
    if (!is_ours && !reopen(appender, &status))
        return -EBADF;
    if (!is_as_we_left_it(appender, &status))
        return -EBUSY;
    uint64_t end = (uint64_t)status.st_size + appender->pending.size;
    int rc = jbi_file_may_grow_to(end) ? write_pending(appender) : -EFBIG;
    if (rc == 0) {
        appender->end = end;
        jbi_buffer_reset(&appender->pending);
    }
    return rc;
}

int jbi_appender_limit(struct jbi_appender *appender)
{
    bool is_full = appender->pending.failed || appender->pending.size > MAX_PENDING_BYTES;
    return is_full ? jbi_appender_flush(appender) : 0;
}

void jbi_appender_close(struct jbi_appender *appender)
{
    if (!appender->pending.size && !appender->pending.failed)
        appender->complete_before_ns = jbi_now_ns();
    jbi_buffer_free(&appender->pending);
    jbi_file_close(&appender->file);
}
