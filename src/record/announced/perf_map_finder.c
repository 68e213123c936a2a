#include "record/announced/perf_map_finder.h"

#include "base/clock.h"
#include "base/file.h"
#include "runtimes/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <xxhash.h>

enum { FINGERPRINT_BYTES = 512 };

struct stale_map {
    uint64_t size, modified_ns, fingerprint;
};

static int open_map(int directory_fd, const char *path)
{
    return openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

static uint64_t key_of(const struct stat *file)
{
    return hash_u64(file->st_dev) + file->st_ino;
}

/* Of the bytes just before `end`. */
static uint64_t fingerprint_of(int fd, uint64_t end)
{
    uint8_t bytes[FINGERPRINT_BYTES];
    size_t size = MIN(end, sizeof bytes);
    ssize_t got = pread(fd, bytes, size, (off_t)(end - size));
    return XXH3_64bits(bytes, got < 0 ? 0 : (size_t)got);
}

static void remember(struct stale_maps *stale, int fd, const struct stat *file)
{
    uint64_t *index = u64map_slot(&stale->by_file, key_of(file));
    if (!*index)
        *index = stale->maps.count + 1;
    VEC_GROW_TO(stale->maps, *index);
    stale->maps.items[*index - 1] =
        (struct stale_map){(uint64_t)file->st_size, timespec_ns(file->st_mtim),
                           fingerprint_of(fd, (uint64_t)file->st_size)};
}

void stale_maps_survey(struct stale_maps *stale)
{
    AUTO(closedir) DIR *directory = opendir(SHARED_TMP);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if ((entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN) ||
            fnmatch("perf-*.map", entry->d_name, 0) != 0)
            continue;
        AUTO(close) int fd = open_map(dirfd(directory), entry->d_name);
        struct stat file;
        if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
            remember(stale, fd, &file);
    }
}

void stale_maps_free(struct stale_maps *stale)
{
    VEC_FREE(stale->maps);
    u64map_free(&stale->by_file);
}

static const char *refusal_of(const struct stat *file, uid_t writer)
{
    if (!S_ISREG(file->st_mode))
        return S_ISLNK(file->st_mode) ? "it is a symbolic link" : "it is not a regular file";
    if (file->st_uid != writer && file->st_uid != geteuid())
        return "it belongs to another user";
    return file->st_nlink > 1 ? "it is a hard link to another file" : NULL;
}

/* File times come from a clock that lags by up to one tick. */
static bool was_written_before(const struct stat *file, uint64_t start_realtime_ns)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return timespec_ns(file->st_mtim) + 2 * timespec_ns(tick) < start_realtime_ns;
}

struct found_map perf_map_find(struct stale_maps *stale, const char *location, uid_t writer,
                               uint64_t start_realtime_ns)
{
    struct found_map found = {.fd = -1};
    struct stat file;
    if (lstat(location, &file) < 0 || (found.refusal = refusal_of(&file, writer)))
        return found;
    AUTO(close) int fd = open_map(AT_FDCWD, location);
    if (fd < 0 || fstat(fd, &file) < 0 || (found.refusal = refusal_of(&file, writer)))
        return found;

    uint64_t index = u64map_get(&stale->by_file, key_of(&file));
    struct stale_map was = index ? stale->maps.items[index - 1] : (struct stale_map){0};
    if (was.modified_ns == timespec_ns(file.st_mtim) && was.size == (uint64_t)file.st_size)
        return found;
    if (was_written_before(&file, start_realtime_ns)) {
        remember(stale, fd, &file);
        return found;
    }
    if (was.size <= (uint64_t)file.st_size && was.fingerprint == fingerprint_of(fd, was.size))
        found.offset = was.size;
    found.fd = fd;
    fd = -1;
    return found;
}
