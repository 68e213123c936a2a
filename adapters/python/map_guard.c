/* CPython keeps its perf map open, and trusts the descriptor. A daemon closes all of those, and the
 * map's lines would then go to the file or socket that gets the number next. So CPython gets a
 * stream that looks before it writes or closes. */
#include "adapters/excuse.h"
#include "adapters/imports.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the stable ABI, so that one build serves every version. */
extern void *PyExc_StopIteration;
void PyErr_SetNone(void *type);
__attribute__((visibility("default"))) void *PyInit_map_guard(void);

/* Out of the way of a program that counts on the first numbers. */
enum { FIRST_DESCRIPTOR = 200 };

struct map {
    int fd;
    struct stat status;
};

static bool is_same_file(int fd, const struct stat *known)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == known->st_dev &&
           status.st_ino == known->st_ino;
}

static ssize_t write_map(void *cookie, const char *bytes, size_t size)
{
    struct map *map = cookie;
    if (map->fd >= 0 && !is_same_file(map->fd, &map->status)) {
        map->fd = -1;
        adapter_excuse("it closed the descriptor of its perf map, so Python functions that first "
                       "ran after that have no names");
    }
    ssize_t written = map->fd < 0 ? 0 : write(map->fd, bytes, size);
    return written < 0 ? 0 : written;
}

static int close_map(void *cookie)
{
    struct map *map = cookie;
    if (is_same_file(map->fd, &map->status))
        close(map->fd);
    free(map);
    return 0;
}

/* The recorder may have unlinked it already, so its name is not looked up. */
static bool is_perf_map(int fd)
{
    char link[32], name[32], target[256];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    snprintf(name, sizeof name, "/perf-%d.map", getpid());
    ssize_t length = readlink(link, target, sizeof target - 1);
    target[length < 0 ? 0 : length] = '\0';
    return strstr(target, name);
}

static FILE *open_stream(int fd, const char *mode)
{
    struct map *map = mode[0] == 'a' && is_perf_map(fd) ? malloc(sizeof *map) : NULL;
    cookie_io_functions_t functions = {.write = write_map, .close = close_map};
    FILE *stream = map && fstat(fd, &map->status) == 0 ? fopencookie(map, "w", functions) : NULL;
    if (!stream) {
        free(map);
        return fdopen(fd, mode);
    }
    map->fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR);
    if (map->fd < 0)
        map->fd = fd;
    else
        close(fd);
    return stream;
}

/* It makes no module, which the program could see. StopIteration says that the guard is in place.
 */
void *PyInit_map_guard(void)
{
    static const struct import imports[] = {{"fdopen", (void (*)(void))open_stream, false}};
    if (imports_replace((const void *)PyErr_SetNone, imports, 1))
        PyErr_SetNone(PyExc_StopIteration);
    return NULL;
}
