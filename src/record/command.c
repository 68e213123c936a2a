#include "record/command.h"

#include "base/vec.h"

#include <errno.h>
#include <paths.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* 0, or why the file cannot be run. */
static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : eaccess(path, X_OK) < 0 ? errno : 0;
}

static int search_path(const char *name, char **program)
{
    const char *path = getenv("PATH");
    AUTO(free) char *directories = xstrdup(path ? path : _PATH_DEFPATH);
    int failure = ENOENT;
    for (char *rest = directories, *directory; *name && (directory = strsep(&rest, ":"));) {
        AUTO(free) char *candidate = xformat("%s/%s", *directory ? directory : ".", name);
        int os_errno = check_program(candidate);
        if (!os_errno) {
            *program = TAKE(candidate);
            return 0;
        }
        if (os_errno == EACCES && access(candidate, F_OK) == 0)
            failure = EACCES;
    }
    return failure;
}

struct error *command_find(const char *name, char **program)
{
    bool is_path = strchr(name, '/');
    int os_errno = is_path ? check_program(name) : search_path(name, program);
    if (!os_errno) {
        *program = is_path ? xstrdup(name) : *program;
        return NULL;
    }
    if (!is_path && os_errno == ENOENT) {
        struct error *error = error_new("cannot run '%s': command not found", name);
        if (check_program(name) == 0)
            return error_suggest(error, "it is in this directory, so write ./%s", name);
        return error_suggest(error, strchr(name, ' ')
                                        ? "give the command and its arguments as separate words"
                                        : "check its spelling and PATH, or give its full path");
    }
    return error_suggest(error_os(os_errno, "cannot run '%s'", name),
                         os_errno == EACCES ? "make it executable, or name its interpreter first"
                                            : "check the path");
}

__attribute__((noreturn)) static void run_child(const char *program, char *const *arguments,
                                                char *const *environment, int gate_fd)
{
    char go;
    if (read(gate_fd, &go, 1) == 1) {
        /* With a slash in the name it does not search, but still runs a script that has no "#!". */
        execvpe(program, arguments, environment);
        int os_errno = errno;
        send(gate_fd, &os_errno, sizeof os_errno, MSG_NOSIGNAL);
    }
    _exit(127);
}

struct error *command_prepare(const char *program, char *const *arguments, char *const *environment,
                              const struct signals *signals, struct command *command)
{
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
        return error_os(errno, "cannot start %s", program);
    AUTO(close) int childs_end = gate[1];
    int pid = fork();
    if (pid == 0) {
        close(gate[0]);
        if (signals->watcher)
            signals->watcher->prepare_command(signals->watcher);
        signals_restore(signals);
        run_child(program, arguments, environment, childs_end);
    }
    if (pid < 0) {
        struct error *error = error_os(errno, "cannot start %s", program);
        close(gate[0]);
        return error;
    }
    *command = (struct command){program, pid, gate[0]};
    return NULL;
}

struct error *command_explain(const struct command *command, struct error *error)
{
    /* The kernel refuses to sample a dying process some time before it can be waited for. */
    enum { LOOKS = 100, PAUSE_US = 2000 };
    siginfo_t end = {0};
    for (int look = 0; error && look < LOOKS; look++) {
        if (waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || end.si_pid)
            break;
        usleep(PAUSE_US);
    }
    if (end.si_code != CLD_KILLED)
        return error;
    error_free(error);
    return error_new("%s was ended before it started: %s", command->program,
                     strsignal(end.si_status));
}

struct error *command_release(struct command *command)
{
    AUTO(close) int gate_fd = command->gate_fd;
    command->gate_fd = -1;
    int os_errno = 0;
    send(gate_fd, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(gate_fd, &os_errno, sizeof os_errno)) != sizeof os_errno)
        return NULL;
    waitpid(command->pid, NULL, 0);
    return error_suggest(error_os(os_errno, "cannot run '%s'", command->program),
                         os_errno == ENOENT ? "the interpreter that it names is missing"
                                            : "check that it runs without jitbeacon");
}

void command_cancel(struct command *command)
{
    if (command->pid <= 0 || command->gate_fd < 0)
        return;
    close(command->gate_fd);
    kill(command->pid, SIGKILL);
    waitpid(command->pid, NULL, 0);
}
