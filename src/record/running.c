#include "record/running.h"

#include "base/clock.h"
#include "base/text.h"
#include "record/announced/announcements.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sys/syscall.h>

static struct error *no_such_process(int pid)
{
    return error_suggest(error_new("there is no process %d", pid),
                         "'pgrep -a NAME' finds a process; one in a container has another id "
                         "outside it");
}

static int find_live_thread(int pid)
{
    AUTO(vec) thread_ids threads = proc_list_threads(pid);
    struct proc_stat stat;
    VEC_FOR (tid, threads)
        if (proc_read_stat(*tid, &stat) && !proc_state_is_dead(stat.state))
            return *tid;
    return 0;
}

/* The kernel asks the same of whoever reads a process's mappings or opens perf events on it. */
static struct error *check_access(const struct running_process *process)
{
    AUTO(free) char *path = xformat("/proc/%d/maps", process->live_tid);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return NULL;
    if (errno != EACCES && errno != EPERM)
        return error_os(errno, "cannot read %s", path);
    struct proc_identity identity = {.uid = geteuid()};
    proc_read_identity(process->live_tid, &identity);
    if (identity.uid == geteuid())
        return error_suggest(
            error_new("process %d (%s) is protected: it has privileges that we lack, or has made "
                      "itself undumpable",
                      process->pid, process->name),
            "run jitbeacon as root; in Docker, add '--cap-add SYS_PTRACE'");
    const struct passwd *user = getpwuid(identity.uid);
    AUTO(free) char *owner = user ? xstrdup(user->pw_name) : xformat("%u", identity.uid);
    return error_suggest(
        error_new("process %d (%s) belongs to user %s", process->pid, process->name, owner),
        geteuid() ? "run jitbeacon as that user, or as root"
                  : "run jitbeacon as that user, or in Docker add '--cap-add SYS_PTRACE'");
}

struct error *running_process_open(int pid, struct running_process *process)
{
    *process = (struct running_process){.pid = pid, .pid_fd = (int)syscall(SYS_pidfd_open, pid, 0)};
    int open_errno = errno;
    TRY(proc_check());
    struct proc_stat stat;
    if (!proc_read_stat(pid, &stat))
        return errno == EMFILE ? error_os(errno, "cannot look at process %d", pid)
                               : no_such_process(pid);
    memcpy(process->name, stat.name, sizeof process->name);
    int owner = proc_read_process_of(pid);
    if (owner == getpid())
        return error_suggest(error_new("process %d is this jitbeacon itself", pid),
                             "give the id of another process");
    if (owner != pid)
        return error_suggest(
            error_new("%d (%s) is a thread of process %d", pid, process->name, owner),
            "use -p %d, which takes in all its threads", owner);
    if (stat.is_kernel_thread)
        return error_suggest(error_new("%d (%s) is a kernel thread", pid, process->name),
                             "it runs no program; give the id of a process that does");
    process->live_tid = find_live_thread(pid);
    if (!process->live_tid)
        return error_suggest(error_new("process %d (%s) has ended", pid, process->name),
                             "it is a zombie that its parent has not yet waited for");
    TRY(check_access(process));
    if (process->pid_fd < 0)
        return error_suggest(error_os(open_errno, "cannot watch process %d", pid),
                             "this needs pidfd_open, which came with Linux 5.3");
    /* Its age counts time in suspend, and the clock of events does not. */
    uint64_t time_ns = now_ns(), realtime_ns = clock_ns(CLOCK_REALTIME);
    uint64_t age_ns = clock_ns(CLOCK_BOOTTIME) - stat.start_ns;
    process->start_ns = time_ns - MIN(age_ns, time_ns - 1);
    process->start_realtime_ns = realtime_ns - MIN(age_ns, realtime_ns);
    return NULL;
}

void running_process_close(struct running_process *process)
{
    auto_close(&process->pid_fd);
    free(process->adapter_note);
}

char *running_process_command(const struct running_process *process)
{
    AUTO(free) char **arguments = proc_read_strings(process->live_tid, "cmdline");
    return arguments && **arguments ? text_join_words(arguments) : xstrdup(process->name);
}

bool running_process_has_ended(const struct running_process *process)
{
    return poll(&(struct pollfd){.fd = process->pid_fd, .events = POLLIN}, 1, 0) > 0;
}

struct recorded_process *running_process_observe(const struct running_process *process,
                                                 struct tracker *tracker)
{
    struct recorded_process *adopted =
        tracker_adopt(tracker, &(struct adoption){.pid = process->pid,
                                                  .live_tid = process->live_tid,
                                                  .name = process->name,
                                                  .start_ns = process->start_ns,
                                                  .start_realtime_ns = process->start_realtime_ns});
    AUTO(vec) thread_ids threads = proc_list_threads(process->pid);
    VEC_FOR (tid, threads) {
        struct proc_stat stat;
        if (proc_read_stat(*tid, &stat) && !proc_state_is_dead(stat.state))
            tracker_adopt_thread(tracker, adopted, *tid, stat.name);
    }
    if (process->adapter_note)
        session_note(adopted->session, adopted->session->lists_only ? NOTE_WARNING : NOTE_INFO,
                     "%s", process->adapter_note);
    process_scan_mappings(adopted);
    library_look(adopted, now_ns());
    announcements_catch_up(adopted);
    return adopted;
}
