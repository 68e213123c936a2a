#include "runtimes/files.h"

#include "base/file.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

DEFINE_AUTO(FTS *, fts_close)

bool directory_is_writable(const char *directory)
{
    return access(directory, W_OK | X_OK) == 0;
}

bool directory_takes_jitdumps(const char *directory)
{
    struct statvfs mount;
    return directory_is_writable(directory) && statvfs(directory, &mount) == 0 &&
           !(mount.f_flag & ST_NOEXEC) && (mount.f_bavail > 0 || mount.f_blocks == 0);
}

size_t for_each_match(const char *directory, const char *pattern, void (*visit)(const char *path))
{
    AUTO(vec) VEC(char) literal = {0};
    for (; *directory; directory++) {
        if (strchr("*?[\\", *directory))
            VEC_PUSH(literal, '\\');
        VEC_PUSH(literal, *directory);
    }
    VEC_PUSH(literal, '\0');
    AUTO(free) char *whole = xformat("%s/%s", literal.items, pattern);
    CLEANUP(globfree) glob_t found = {0};
    if (glob(whole, GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; visit && i < found.gl_pathc; i++)
        visit(found.gl_pathv[i]);
    return found.gl_pathc;
}

char *read_file_start(const char *path, size_t size)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return NULL;
    CLEANUP(auto_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *text = xmalloc(size + 1);
    ssize_t length = fd < 0 ? 0 : pread(fd, text, size, 0);
    text[MAX(length, 0)] = '\0';
    return text;
}

void remove_own_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid())
        unlink(path);
}

uint64_t free_file_up_to(int fd, uint64_t freed, uint64_t end)
{
    enum { STEP_BYTES = 1 << 20 };
    uint64_t start = MAX(freed, (uint64_t)getpagesize());
    end -= end % STEP_BYTES;
    if (end <= start)
        return freed;
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start));
    return end;
}

static FTS *walk_tree(const char *path)
{
    char *roots[] = {(char *)path, NULL};
    return fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
}

void remove_tree(const char *path)
{
    AUTO(fts_close) FTS *tree = walk_tree(path);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static void copy_file(const char *from, const char *to)
{
    CLEANUP(file_contents_close) struct file_contents contents = {0};
    AUTO(error_free) struct error *error = file_contents_open(from, &contents);
    CLEANUP(auto_close)
    int fd = error ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        file_write_all(fd, contents.data, contents.size);
}

void hand_over_files(const char *from, const char *to)
{
    AUTO(fts_close) FTS *tree = walk_tree(from);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_F)
            continue;
        AUTO(free) char *path = xformat("%s%s", to, entry->fts_path + strlen(from));
        make_parents(path);
        if (link(entry->fts_path, path) != 0 && errno != EEXIST)
            copy_file(entry->fts_path, path);
    }
}
