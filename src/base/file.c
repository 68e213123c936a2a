#include "base/file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { READ_BYTES = 16 << 10 };

/* Stops an endless input such as /dev/zero. Regular files are mapped and have no limit. */
#define MAX_STREAM_BYTES ((size_t)1 << 30)

static char *read_to_end(int fd, start_judge *is_wanted, size_t *size)
{
    AUTO(vec) VEC(char) bytes = {0};
    while (bytes.count <= MAX_STREAM_BYTES) {
        VEC_RESERVE(bytes, READ_BYTES + 1);
        ssize_t got = read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count - 1);
        if (got < 0 && errno != EINTR)
            return NULL;
        bytes.count += got > 0 ? (size_t)got : 0;
        bool is_due = is_wanted && bytes.count >= FILE_JUDGED_BYTES;
        if (got == 0 || (is_due && !TAKE(is_wanted)((const uint8_t *)bytes.items, bytes.count))) {
            bytes.items[bytes.count] = '\0';
            if (size)
                *size = bytes.count;
            return TAKE(bytes.items);
        }
    }
    errno = EFBIG;
    return NULL;
}

struct error *file_contents_open(const char *path, struct file_contents *contents)
{
    return file_contents_open_if(path, NULL, contents);
}

struct error *file_contents_open_if(const char *path, start_judge *is_wanted,
                                    struct file_contents *contents)
{
    *contents = (struct file_contents){0};
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot open %s", path);
    if (file_view_open(fd, &contents->view)) {
        contents->data = contents->view.data;
        contents->size = contents->view.size;
        return NULL;
    }
    contents->data = (const uint8_t *)read_to_end(fd, is_wanted, &contents->size);
    if (!contents->data && errno == EFBIG)
        return error_suggest(error_new("%s gives more than %zu GiB, the limit for a pipe", path,
                                       MAX_STREAM_BYTES >> 30),
                             "save it to a file, and give that");
    return contents->data ? NULL : error_os(errno, "cannot read %s", path);
}

void file_contents_close(struct file_contents *contents)
{
    if (contents->view.data)
        file_view_close(&contents->view);
    else
        free((void *)contents->data);
    *contents = (struct file_contents){0};
}

char *file_read_text(const char *path, size_t *size)
{
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : read_to_end(fd, NULL, size);
}

long file_read_number(const char *path, long fallback)
{
    AUTO(free) char *text = file_read_text(path, NULL);
    char *end = text;
    long number = text ? strtol(text, &end, 10) : 0;
    return end == text ? fallback : number;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int open_in_root(const char *root, const char *path)
{
    enum { ATTEMPTS = 8 }; /* The kernel gives up on ".." if anything is renamed meanwhile. */
    AUTO(close) int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    for (int i = 0; root_fd >= 0 && i < ATTEMPTS; i++) {
        int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN)
            return fd;
    }
    return -1;
}

struct held_file file_hold(const char *root, const char *path)
{
    struct held_file file = {*root ? open_in_root(root, path) : open(path, O_PATH | O_CLOEXEC), ""};
    if (file.fd >= 0)
        snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}
