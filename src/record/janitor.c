#include "record/janitor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/span.h"
#include "base/vec.h"
#include "record/companion.h"
#include "record/proc.h"
#include "runtimes/files.h"
#include "runtimes/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

enum { ROUND_MS = 1000 };

static struct {
    const struct hints *hints;
    int command_pid;
} job;

struct unlinked_file {
    int fd;
    off_t size_last_round;
};

/* One descriptor, as it crosses the socket. */
struct parcel {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct companion janitor = {.fd = -1}; /* In the recorder. */
static VEC(struct unlinked_file) files;       /* In the janitor. */

static struct cmsghdr *parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->data,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control},
                              .data = {&parcel->byte, 1}};
    return CMSG_FIRSTHDR(&parcel->message);
}

/* A lease is refused just while someone else has the file open. Over a network it may always be. */
static bool needs_watching(int fd)
{
    struct stat file;
    struct statfs mount;
    if (fstat(fd, &file) < 0 || file.st_nlink || fstatfs(fd, &mount) < 0 ||
        mount.f_type == NFS_SUPER_MAGIC || mount.f_type == SMB2_SUPER_MAGIC)
        return false;
    return fcntl(fd, F_SETLEASE, F_WRLCK) < 0 && errno == EAGAIN;
}

static void drop_finished_files(void)
{
    size_t kept = 0;
    VEC_FOR (file, files)
        if (needs_watching(file->fd))
            files.items[kept++] = *file;
        else
            close(file->fd);
    files.count = kept;
}

/* A round behind, since a later `record -p` may be reading the end. */
static void free_written_parts(void)
{
    VEC_FOR (file, files) {
        free_file_up_to(file->fd, 0, (uint64_t)file->size_last_round);
        struct stat status;
        file->size_last_round = fstat(file->fd, &status) == 0 ? status.st_size : 0;
    }
}

static void take_files_until_recorder_ends(void)
{
    for (uint64_t due_ns = 0;;) {
        struct pollfd recorder = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&recorder, 1, files.count ? ROUND_MS : -1) > 0) {
            struct parcel parcel;
            struct cmsghdr *rights = parcel_init(&parcel);
            if (recvmsg(STDIN_FILENO, &parcel.message, 0) <= 0)
                return;
            struct unlinked_file file = {0};
            memcpy(&file.fd, CMSG_DATA(rights), sizeof file.fd);
            if (rights->cmsg_len == CMSG_LEN(sizeof file.fd))
                VEC_PUSH(files, file);
        }
        if (now_ns() >= due_ns) {
            drop_finished_files();
            due_ns = now_ns() + ROUND_MS * NS_PER_MS;
        }
    }
}

static void adopt(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        VEC_PUSH(files, (struct unlinked_file){.fd = fd});
}

/* The recorder had not got to it. It may be ours all the same, which its writer can show. */
static void adopt_from_directory(const char *path)
{
    adopt(path);
    int pid = (int)strtol(file_name_of(path) + strlen("jit-"), NULL, 10);
    AUTO(free) char **arguments = proc_read_strings(pid, "cmdline");
    AUTO(free) char **environment = proc_read_strings(pid, "environ");
    struct announcement_file file = {ANNOUNCED_BY_JITDUMP, path, false, arguments, environment};
    if (arguments && environment && runtime_wrote_for_us(NULL, job.hints, &file))
        remove_own_file(path);
}

/* Of the dumps that the recorder had not got to, those that are removed here are watched too. Only
 * at first can the directory hold files that a script asked for, which are to be handed over. */
static void tidy_up(bool is_first)
{
    const char *directory = hints_directory(job.hints);
    AUTO(free) char *commands_dump = xformat("jit-%d.dump", job.command_pid);
    if (is_first && directory) {
        for_each_match(directory, "*/jit-*.dump", adopt_from_directory);
        for_each_match(directory, "*/.debug/jit/*/jit-*.dump", adopt_from_directory);
    }
    if (hints_our_value(job.hints, "NODE_OPTIONS"))
        adopt(commands_dump);
    if (!is_first)
        hints_remove_directory(job.hints);
    runtimes_clean_up(job.hints, job.command_pid);
    hints_remove_directory(job.hints);
    drop_finished_files();
}

static bool ends_within(int pid_fd, int ms)
{
    return pid_fd < 0 || poll(&(struct pollfd){.fd = pid_fd, .events = POLLIN}, 1, ms) > 0;
}

static void run(void)
{
    setsid(); /* So that it outlives a `kill -9` of the whole job. */
    int command_fd = (int)syscall(SYS_pidfd_open, job.command_pid, 0);
    raise_descriptor_limit();
    hints_remove_abandoned_directories(job.hints);
    take_files_until_recorder_ends();

    bool has_ended = ends_within(command_fd, 0);
    tidy_up(true);
    /* A recorder that is still there waits for this process. */
    if ((has_ended && !files.count) || fork() != 0)
        return;
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &terminate, NULL);
    /* A runtime that was only starting may yet write a file, or make the directory again. */
    while (!has_ended) {
        has_ended = ends_within(command_fd, ROUND_MS);
        tidy_up(false);
        free_written_parts();
    }
    if (chdir("/") < 0)
        return;
    for (; files.count; drop_finished_files()) {
        poll(NULL, 0, ROUND_MS);
        free_written_parts();
    }
}

void janitor_start(const struct hints *hints, int command_pid, char *const *arguments)
{
    job.hints = hints;
    job.command_pid = command_pid;
    janitor = companion_start("jb-janitor", arguments, run);
}

void janitor_entrust(int fd)
{
    if (fd < 0 || janitor.fd < 0)
        return;
    struct parcel parcel;
    struct cmsghdr *rights = parcel_init(&parcel);
    rights->cmsg_len = CMSG_LEN(sizeof fd);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    sendmsg(janitor.fd, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void janitor_dismiss(void)
{
    if (!janitor.pid)
        return;
    close(janitor.fd);
    waitpid(janitor.pid, NULL, WUNTRACED);
    janitor = (struct companion){.fd = -1};
}
