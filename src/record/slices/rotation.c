#include "record/slices/rotation.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>

#define SUFFIX ".jbp"
#define TWO_DIGITS "[0-9][0-9]"
#define SIX_DIGITS TWO_DIGITS TWO_DIGITS TWO_DIGITS
#define STAMP_PATTERN "-" TWO_DIGITS SIX_DIGITS "T" SIX_DIGITS ".[0-9]" TWO_DIGITS "Z" SUFFIX

enum { MS_PER_S = 1000 };

static char *stem_of(const char *output)
{
    struct stat status;
    if (ends_with(output, "/") || (stat(output, &status) == 0 && S_ISDIR(status.st_mode)))
        return xformat("%s%sjitbeacon", output, ends_with(output, "/") ? "" : "/");
    return xformat("%.*s", (int)(strlen(output) - (ends_with(output, SUFFIX) ? strlen(SUFFIX) : 0)),
                   output);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct rotated_file *)left)->path,
                  ((const struct rotated_file *)right)->path);
}

struct error *rotation_open(const char *output, struct rotation *rotation)
{
    *rotation = (struct rotation){.stem = stem_of(output)};
    struct stat status;
    if (stat(output, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_suggest(error_new("--every makes files, and %s is a pipe or a device", output),
                             "name a file or a directory with -o");
    const char *name = file_name_of(rotation->stem);
    AUTO(free) char *place = xformat("%.*s.", (int)(name - rotation->stem), rotation->stem);
    AUTO(closedir) DIR *directory = opendir(place);
    if (!directory)
        return error_suggest(error_os(errno, "cannot write profiles to %s", output),
                             "choose another place with -o FILE");
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct stat file;
        if (starts_with(entry->d_name, name) &&
            fnmatch(STAMP_PATTERN, entry->d_name + strlen(name), 0) == 0 &&
            fstatat(dirfd(directory), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(file.st_mode) && file.st_uid == geteuid()) {
            AUTO(free) char *path = xformat("%s%s", rotation->stem, entry->d_name + strlen(name));
            rotation_add(rotation, path, &file);
        }
    }
    VEC_SORT(rotation->files, by_name);
    return NULL;
}

void rotation_close(struct rotation *rotation)
{
    VEC_FOR (file, rotation->files)
        free(file->path);
    VEC_FREE(rotation->files);
    free(TAKE(rotation->stem));
}

char *rotation_next_path(struct rotation *rotation, uint64_t realtime_ns)
{
    for (;;) {
        /* Names keep their order when the clock is set back. */
        rotation->last_ms = MAX(realtime_ns / NS_PER_MS, rotation->last_ms + 1);
        char stamp[sizeof "YYYYMMDDTHHMMSS"] = "";
        struct tm time;
        gmtime_r(&(time_t){(time_t)(rotation->last_ms / MS_PER_S)}, &time);
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", &time);
        AUTO(free)
        char *path = xformat("%s-%s.%03" PRIu64 "Z" SUFFIX, rotation->stem, stamp,
                             rotation->last_ms % MS_PER_S);
        if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
            return TAKE(path);
    }
}

void rotation_add(struct rotation *rotation, const char *path, const struct stat *status)
{
    VEC_PUSH(rotation->files, (struct rotated_file){xstrdup(path), status->st_dev, status->st_ino});
}

void rotation_keep(struct rotation *rotation, size_t count)
{
    if (rotation->files.count <= count)
        return;
    size_t excess = rotation->files.count - count;
    for (size_t i = 0; i < excess; i++) {
        const struct rotated_file *file = &rotation->files.items[i];
        struct stat status;
        if (lstat(file->path, &status) == 0 && status.st_dev == file->device &&
            status.st_ino == file->inode)
            unlink(file->path);
        free(file->path);
    }
    memmove(rotation->files.items, rotation->files.items + excess,
            count * sizeof *rotation->files.items);
    rotation->files.count = count;
}

char *rotation_pattern(const char *output)
{
    AUTO(free) char *stem = stem_of(output);
    AUTO(free) char *word = text_shell_word(stem);
    /* With a bare "*", that of "app" would also fit the files of "app-web". */
    return xformat("%s%s-????????T*Z" SUFFIX, stem[0] == '-' ? "./" : "", word);
}

bool rotation_has_files(const char *output)
{
    CLEANUP(rotation_close) struct rotation rotation;
    error_free(rotation_open(output, &rotation));
    return rotation.files.count;
}
