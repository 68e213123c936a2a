/* The linker sends the program's calls of these functions here. */
#include "harness/confinement.h"

#include "base/file.h"
#include "base/span.h"
#include "harness/seeds.h"
#include "record/running.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

static struct input running; /* No data between inputs. */
static int input_fd = -1;
static char input_path[32], scratch[PATH_MAX], own_proc[32], imaginary_proc[32];

static void remove_scratch(void)
{
    AUTO(closedir) DIR *directory = opendir(scratch);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    rmdir(scratch);
}

const char *scratch_directory(void)
{
    if (!*scratch) {
        const char *parent = getenv("TMPDIR");
        AUTO(free) char *path = xformat("%s/jitbeacon-fuzz-XXXXXX", parent ? parent : P_tmpdir);
        REQUIRE(mkdtemp(path) && realpath(path, scratch) && atexit(remove_scratch) == 0);
    }
    return scratch;
}

void scratch_write(const char *name, const void *data, size_t size)
{
    AUTO(free) char *path = xformat("%s/%s", scratch_directory(), name);
    unlink(path); /* Some file systems flush a file that is cut and written again. */
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && file_write_all(fd, data, size) == 0);
}

const char *input_file(void)
{
    REQUIRE(ftruncate(input_fd, (off_t)running.size) == 0);
    REQUIRE(pwrite(input_fd, running.data, running.size, 0) == (ssize_t)running.size);
    return input_path;
}

void confinement_begin(struct input input)
{
    if (input_fd < 0) {
        input_fd = memfd_create("input", MFD_CLOEXEC);
        REQUIRE(input_fd >= 0);
        AUTO(vec) byte_list library = fixture_file("jit_host");
        scratch_write("library", library.items, library.count);
        snprintf(input_path, sizeof input_path, "/proc/self/fd/%d", input_fd);
        snprintf(own_proc, sizeof own_proc, "/proc/%d/", getpid());
        snprintf(imaginary_proc, sizeof imaginary_proc, "/proc/%d/", IMAGINARY_PID);
    }
    running = input;
}

void confinement_end(void)
{
    running = (struct input){0};
}

static bool is_own_proc_file(const char *path)
{
    const char *name = starts_with(path, own_proc) ? path + strlen(own_proc) : "";
    return strcmp(name, "fd") == 0 || strcmp(name, "status") == 0;
}

/* What to use in place of `path`. No file has the empty name. */
static const char *confined(const char *path)
{
    if (!running.data)
        return path;
    if (starts_with(path, imaginary_proc))
        return input_file();
    bool is_ours = starts_with(path, "/proc/self/fd/") || is_own_proc_file(path) ||
                   (*scratch && starts_with(path, scratch));
    return is_ours && !strstr(path, "..") ? path : "";
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAP(result, name, parameters, ...)                                                        \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        return __real_##name(__VA_ARGS__);                                                         \
    }

/* clang-format off */
WRAP(int, open, (const char *path, int flags, mode_t mode), confined(path), flags, mode)
WRAP(DIR *, opendir, (const char *path), confined(path))
WRAP(int, access, (const char *path, int mode), confined(path), mode)
WRAP(int, stat, (const char *path, struct stat *status), confined(path), status)
WRAP(ssize_t, readlink, (const char *path, char *to, size_t size), confined(path), to, size)
WRAP(int, statx, (int directory, const char *path, int flags, unsigned mask, struct statx *status),
     directory, confined(path), flags, mask, status)
/* libFuzzer saves a faulty input while that is still running. */
WRAP(FILE *, fopen, (const char *path, const char *mode),
     *mode == 'w' ? path : confined(path), mode)
/* clang-format on */

ssize_t __wrap_process_vm_readv(void)
{
    errno = ESRCH;
    return -1;
}

/* The real one refuses the only process that a target may look at: its own. */
struct error *__wrap_running_process_open(int pid, struct running_process *process)
{
    REQUIRE(pid == getpid());
    *process = (struct running_process){.pid = pid, .pid_fd = -1, .live_tid = pid};
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */
