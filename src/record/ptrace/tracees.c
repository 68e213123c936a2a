#include "base/clock.h"
#include "record/ptrace/tracer.h"

#include <dirent.h>
#include <errno.h>
#include <sys/wait.h>

/* Not PTRACE_O_EXITKILL: if we die, the kernel lets every thread go on. */
enum {
    TRACE_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                    PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

static struct tracee *find_tracee(const struct tracer *tracer, int tid)
{
    return u64map_get_pointer(&tracer->tracees, (uint64_t)tid);
}

static struct traced_process *find_process(const struct tracer *tracer, int pid)
{
    return u64map_get_pointer(&tracer->processes, (uint64_t)pid);
}

static bool is_command(const struct tracer *tracer, int pid)
{
    return !tracer->options.is_attach && pid == tracer->options.pid;
}

void tracer_tell(struct tracer *tracer, const char *format, ...)
{
    if ((*u64map_slot(&tracer->told, (uintptr_t)format))++)
        return;
    char *message;
    FORMAT_ARGUMENTS(message, format);
    VEC_PUSH(tracer->messages, message);
}

void tracee_interrupt(struct tracee *tracee)
{
    tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->task.tid, NULL, NULL) == 0;
}

static struct traced_process *add_process(struct tracer *tracer, int pid,
                                          const struct traced_process *parent, uint64_t time_ns)
{
    struct traced_process *process = xmalloc(sizeof *process);
    *process = (struct traced_process){.pid = pid, .has_started = true};
    maps_init(&process->maps, parent ? &parent->maps : NULL, tracer->options.queue, time_ns);
    u64map_set_pointer(&tracer->processes, (uint64_t)pid, process);
    return process;
}

static struct tracee *add_tracee(struct tracer *tracer, struct traced_process *process, int tid,
                                 bool is_new)
{
    struct tracee *tracee = xmalloc(sizeof *tracee);
    *tracee = (struct tracee){.tracer = tracer, .process = process, .task = {process->pid, tid}};
    struct task_state state;
    if (LIST_EMPTY(&process->threads) && task_read_state(&tracee->task, &state)) {
        process->maps.main_stack = state.main_stack;
        memcpy(tracee->name, state.name, sizeof tracee->name);
    }
    LIST_INSERT_HEAD(&process->threads, tracee, in_process);
    TAILQ_INSERT_TAIL(&tracer->active, tracee, in_queue);
    u64map_set_pointer(&tracer->tracees, (uint64_t)tid, tracee);
    samples_begin(tracee, is_new);
    return tracee;
}

static void remove_tracee(struct tracee *tracee)
{
    struct tracer *tracer = tracee->tracer;
    struct traced_process *process = tracee->process;
    u64map_remove(&tracer->tracees, (uint64_t)tracee->task.tid);
    tracee_leave_queue(tracee);
    LIST_REMOVE(tracee, in_process);
    task_close(&tracee->task);
    VEC_FREE(tracee->stack.bytes);
    free(tracee);
    if (!LIST_EMPTY(&process->threads))
        return;
    u64map_remove(&tracer->processes, (uint64_t)process->pid);
    maps_free(&process->maps);
    free(process);
}

static void end_tracee(struct tracee *tracee)
{
    struct observation seen = {OBSERVED_EXIT, now_ns(), tracee->task.pid, tracee->task.tid,
                               .name = ""};
    if (tracee->process->has_started)
        maps_pass_on(&tracee->process->maps, &seen);
    remove_tracee(tracee);
}

static void report_exec(const struct tracee *tracee, uint64_t time_ns)
{
    struct observation seen = {OBSERVED_EXEC, time_ns, tracee->task.pid, tracee->task.tid,
                               .name = ""};
    memcpy(seen.name, tracee->name, sizeof seen.name);
    observations_add(tracee->tracer->options.queue, &seen);
}

/* A new thread and the one that made it both stop, in either order. `maker` is NULL if the new one
 * is first. */
static struct tracee *adopt(struct tracer *tracer, int tid, struct tracee *maker)
{
    bool is_leader = tgkill(tid, tid, 0) == 0 || errno == EPERM;
    int pid = is_leader ? tid
              : maker   ? maker->task.pid
                        : (int)task_read_field(tid, "status", "\nTgid:", 10);
    struct traced_process *parent =
        maker ? maker->process
              : find_process(tracer,
                             is_leader ? (int)task_read_field(tid, "status", "\nPPid:", 10) : pid);
    if (parent && !maker)
        maker = LIST_FIRST(&parent->threads);
    if (maker && is_leader)
        maps_check_now(&parent->maps, &maker->task);

    uint64_t time_ns = now_ns();
    struct traced_process *process = find_process(tracer, pid);
    process = process ? process : add_process(tracer, pid, parent, time_ns);
    struct tracee *tracee = add_tracee(tracer, process, tid, true);
    tracee->is_interrupted = true;
    if (!maker || !parent) {
        report_exec(tracee, time_ns);
        return tracee;
    }
    memcpy(tracee->name, maker->name, sizeof tracee->name);
    maps_pass_on(&process->maps,
                 &(struct observation){OBSERVED_FORK, time_ns, pid, tid, .parent_pid = parent->pid,
                                       .parent_tid = maker->task.tid});
    return tracee;
}

static int event_message(int tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (int)message;
}

/* It may have come and gone already. */
static bool is_traced(int tid)
{
    siginfo_t report;
    return waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) ==
           0;
}

static void on_clone(struct tracee *maker)
{
    int tid = event_message(maker->task.tid);
    if (tid && !find_tracee(maker->tracer, tid) && is_traced(tid))
        adopt(maker->tracer, tid, maker);
}

/* Whichever thread made the exec now has the leader's id, and the leader goes unreported. */
static void on_exec(struct tracee *leader, const struct user_regs_struct *user)
{
    struct tracer *tracer = leader->tracer;
    int pid = leader->task.pid;
    struct tracee *caller = find_tracee(tracer, event_message(pid));
    if (caller)
        samples_finish(caller);
    for (const struct traced_process *old; (old = find_process(tracer, pid));)
        remove_tracee(LIST_FIRST(&old->threads));

    uint64_t time_ns = now_ns();
    struct tracee *tracee = add_tracee(tracer, add_process(tracer, pid, NULL, time_ns), pid, false);
    report_exec(tracee, time_ns);
    if (!program_must_go_free(tracee, *user)) {
        ptrace(PTRACE_CONT, pid, NULL, NULL);
        return;
    }
    ptrace(PTRACE_DETACH, pid, NULL, NULL);
    tracer->is_command_released |= is_command(tracer, pid);
    end_tracee(tracee);
}

/* Its memory is still there. */
static void on_ending(struct tracee *tracee)
{
    struct task_state state;
    if (tracee->process->has_started && tracee_read_state(tracee, &state))
        maps_check_now(&tracee->process->maps, &tracee->task);
    samples_finish(tracee);
    tracee->is_ending = true;
    tracee->watch = (struct call_watch){0};
}

static void on_death(struct tracer *tracer, int tid)
{
    struct tracee *tracee = find_tracee(tracer, tid);
    if (tracee && !tracee->is_ending)
        samples_finish(tracee);
    int status;
    /* Only now does its parent hear of it. */
    if (waitpid(tid, &status, WNOHANG | __WALL | __WNOTHREAD) == tid && is_command(tracer, tid)) {
        tracer->has_status = true;
        tracer->status = status;
    }
    if (tracee)
        end_tracee(tracee);
}

static void note_job_state(const struct tracee *tracee, int stop_signal)
{
    struct tracer *tracer = tracee->tracer;
    if (!is_command(tracer, tracee->task.pid) || tracer->is_command_stopped == (stop_signal != 0))
        return;
    tracer->has_status = tracer->is_command_stopped = stop_signal != 0;
    tracer->status = W_STOPCODE(stop_signal);
}

static void on_stop(struct tracee *tracee, int event, int signal)
{
    int tid = tracee->task.tid, to_deliver = 0;
    bool is_wanted = tracee->is_wanted;
    tracee->is_interrupted = tracee->is_wanted = false; /* Any stop uses an interrupt up. */
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &user) < 0)
        return; /* It has been killed. */
    tracee->thread_pointer = arch_thread_pointer(&user);
    tracee_make_active(tracee);

    if (event == PTRACE_EVENT_EXEC) {
        on_exec(tracee, &user);
        return;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        calls_abandon(tracee);
        samples_skip(tracee);
        note_job_state(tracee, signal);
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
        return;
    }
    if (event == PTRACE_EVENT_STOP) {
        note_job_state(tracee, 0);
        calls_repair(tracee, user, 0);
    } else if (event == PTRACE_EVENT_EXIT) {
        on_ending(tracee);
    } else if (event) {
        on_clone(tracee);
    } else if (signal == SYSTEM_CALL_STOP) {
        calls_follow(tracee, user);
    } else {
        calls_repair(tracee, user, signal);
        to_deliver = signal;
    }
    if (!is_wanted)
        samples_skip(tracee);
    bool has_sample = is_wanted && !tracee->is_ending && samples_take(tracee, &user);
    ptrace(tracee->watch.calls_left ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (long)to_deliver);
    if (has_sample)
        samples_report(tracee);
}

void tracer_handle(struct tracer *tracer, const siginfo_t *report)
{
    if (report->si_code != CLD_TRAPPED && report->si_code != CLD_STOPPED) {
        on_death(tracer, report->si_pid);
        return;
    }
    /* An exec can change a thread's id, and then the kernel refuses requests until we have really
     * taken the report. */
    if (report->si_status >> 8 == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)report->si_pid, &(siginfo_t){0},
               WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    struct tracee *tracee = find_tracee(tracer, report->si_pid);
    on_stop(tracee ? tracee : adopt(tracer, report->si_pid, NULL), report->si_status >> 8,
            report->si_status & 0xff);
}

/* Returns how many it has added. */
static size_t seize_threads(struct tracer *tracer, int *os_errno)
{
    int pid = tracer->options.pid;
    AUTO(free) char *path = xformat("/proc/%d/task", pid);
    DIR *directory = opendir(path);
    if (!directory && errno != ENOENT)
        *os_errno = errno;
    size_t count = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (!tid || find_tracee(tracer, tid))
            continue;
        /* This also fails for one that has ended, or that a seized thread has just made. */
        if (ptrace(PTRACE_SEIZE, tid, NULL, (long)TRACE_OPTIONS) < 0) {
            *os_errno = errno;
            continue;
        }
        struct traced_process *process = find_process(tracer, pid);
        process = process ? process : add_process(tracer, pid, NULL, now_ns());
        process->has_started = tracer->options.is_attach;
        add_tracee(tracer, process, tid, false);
        count++;
    }
    if (directory)
        closedir(directory);
    return count;
}

int tracer_seize(struct tracer *tracer)
{
    TAILQ_INIT(&tracer->active);
    TAILQ_INIT(&tracer->resting);
    int os_errno = ESRCH;
    while (seize_threads(tracer, &os_errno))
        continue;
    return tracer->tracees.count ? 0 : os_errno;
}

void tracer_free(struct tracer *tracer)
{
    for (struct tracee *tracee;
         (tracee = TAILQ_FIRST(&tracer->active)) || (tracee = TAILQ_FIRST(&tracer->resting));) {
        if (!tracee->is_ending) {
            if (tracee->process->maps.held)
                maps_check_now(&tracee->process->maps, &tracee->task);
            samples_finish(tracee);
        }
        remove_tracee(tracee);
    }
    u64map_free(&tracer->tracees);
    u64map_free(&tracer->processes);
    u64map_free(&tracer->told);
}
