#include "tune/child.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MAX_INPUT_BYTES = 1 << 30, CHUNK_BYTES = 1 << 16, TICK_MS = 20, SILENCE_S = 1 };

volatile sig_atomic_t child_interruption;

static volatile sig_atomic_t was_continued;

static void note_continuation(int number)
{
    (void)number;
    was_continued = true;
}

static void note_interruption(int number)
{
    child_interruption = number;
}

void child_catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], note_interruption) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    signal(SIGCONT, note_continuation);
    signal(SIGCHLD, SIG_DFL); /* If it is ignored, there is no status to wait for. */
}

static double seconds_since(uint64_t start_ns)
{
    return (double)(now_ns() - start_ns) / 1e9;
}

struct error *child_save_input(double limit, int *fd, bool *is_silent)
{
    *fd = memfd_create("input", MFD_CLOEXEC);
    if (*fd < 0)
        return error_os(errno, "cannot keep standard input");
    if (*fd == STDIN_FILENO || isatty(STDIN_FILENO))
        return NULL;
    uint64_t start_ns = now_ns();
    for (size_t size = 0; !child_interruption;) {
        *is_silent = !size && seconds_since(start_ns) > fmin(SILENCE_S, limit);
        if (*is_silent)
            break;
        if (size > MAX_INPUT_BYTES || seconds_since(start_ns) > limit)
            return error_suggest(error_new("standard input is over 1 GiB, or slow to end"),
                                 "every run must read the same: tune sh -c 'CMD < FILE'");
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, TICK_MS) <= 0)
            continue;
        char chunk[CHUNK_BYTES];
        ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
        if (count <= 0)
            break;
        int failure = file_write_all(*fd, chunk, (size_t)count);
        if (failure)
            return error_os(failure, "cannot keep standard input");
        size += (size_t)count;
    }
    return NULL;
}

struct stream {
    int ends[2];
};

static void stream_close(struct stream *stream)
{
    auto_close(&stream->ends[0]);
    auto_close(&stream->ends[1]);
}

static struct error *spawn(const struct child_request *request, int out, int err, pid_t *pid)
{
    /* Opened anew, so that it starts at the beginning and cannot be written to. */
    AUTO(free) char *input = xformat("/proc/self/fd/%d", request->input_fd);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawnp(pid, request->command[0], &actions, &attributes, request->command,
                               request->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return error_suggest(error_os(failure, "cannot run '%s'", request->command[0]),
                             "check its name, and that it is executable");
    return NULL;
}

static void keep_last_words(struct child *child, const char *bytes, size_t size)
{
    size_t room = sizeof child->last_words - 1, old = strlen(child->last_words);
    size_t added = MIN(size, room), kept = MIN(old, room - added);
    memmove(child->last_words, child->last_words + old - kept, kept);
    *(char *)mempcpy(child->last_words + kept, bytes + size - added, added) = '\0';
}

/* False if there was nothing to read. */
static bool take_output(int fd, struct output *output, struct child *child)
{
    char chunk[CHUNK_BYTES];
    ssize_t count = read(fd, chunk, sizeof chunk);
    if (count <= 0)
        return false;
    output_add(output, chunk, (size_t)count);
    if (output == &child->err)
        keep_last_words(child, chunk, (size_t)count);
    return true;
}

/* Of the first process alone. The limit on wall time catches the others. */
static double cpu_seconds_so_far(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? (double)clock_ns(clock) / 1e9 : 0;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct error *child_run(const struct child_request *request, struct child *child)
{
    *child = (struct child){.err.ignores_numbers = true};
    CLEANUP(stream_close) struct stream out = {{-1, -1}}, err = {{-1, -1}};
    if (pipe2(out.ends, O_CLOEXEC) < 0 || pipe2(err.ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    fcntl(out.ends[0], F_SETFL, O_NONBLOCK);
    fcntl(err.ends[0], F_SETFL, O_NONBLOCK);
    pid_t pid = 0;
    was_continued = false;
    uint64_t start_ns = now_ns();
    TRY(spawn(request, out.ends[1], err.ends[1], &pid));
    CLEANUP(auto_close) int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int failure = pid_fd < 0 ? errno : 0;

    /* We hold the pipes' other ends too, so only the process's end ends this. */
    struct pollfd polled[] = {
        {out.ends[0], POLLIN, 0}, {err.ends[0], POLLIN, 0}, {pid_fd, POLLIN, 0}};
    while (!failure && !polled[2].revents && !child->was_stopped) {
        poll(polled, COUNT_OF(polled), TICK_MS);
        child->wall_seconds = seconds_since(start_ns);
        if (polled[0].revents)
            take_output(out.ends[0], &child->out, child);
        if (polled[1].revents)
            take_output(err.ends[0], &child->err, child);
        child->was_stopped =
            !polled[2].revents &&
            (child_interruption || child->wall_seconds > request->wall_limit ||
             (isfinite(request->cpu_limit) && cpu_seconds_so_far(pid) > request->cpu_limit));
    }
    child->was_suspended = was_continued && !child_interruption;
    kill(-pid, SIGKILL); /* It has not been waited for, so the number is still its own. */
    struct rusage usage = {0};
    wait4(pid, &child->wait_status, 0, &usage);
    child->cpu_seconds = fmax(1e-6, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    /* A pipe holds at most 1 MiB. More would be from a process that has left the group. */
    for (int i = 0; i < (1 << 20) / CHUNK_BYTES; i++) {
        take_output(out.ends[0], &child->out, child);
        take_output(err.ends[0], &child->err, child);
    }
    output_end(&child->out);
    output_end(&child->err);
    return failure ? error_os(failure, "cannot watch %s", request->command[0]) : NULL;
}

void child_free(struct child *child)
{
    output_free(&child->out);
    output_free(&child->err);
}
