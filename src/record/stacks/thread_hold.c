#include "record/stacks/thread_hold.h"

#include "record/arch.h"
#include "record/proc.h"
#include "record/ptrace/calls.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The file has the call's number and arguments, or -1, or "running". */
static bool read_sleeping_call(const struct task *task, struct system_call *call)
{
    AUTO(free) char *text = proc_read(task->tid, "syscall", NULL);
    char *at = text;
    *call = (struct system_call){.number = text ? strtol(text, &at, 10) : NO_SYSTEM_CALL};
    if (at == text || call->number < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    return true;
}

bool hold_would_disturb(const struct task *task)
{
    struct system_call call;
    if (!read_sleeping_call(task, &call))
        return false;
    /* A read that sleeps has read nothing yet. */
    bool is_read = call.number == SYS_read || call.number == SYS_readv;
    return (!is_read && transfer_can_be_cut(&call)) || call_loses_its_timeout(task, &call);
}

int hold_ask(struct thread_hold *hold)
{
    if (ptrace(PTRACE_SEIZE, hold->task.tid, NULL, NULL) < 0)
        return errno;
    ptrace(PTRACE_INTERRUPT, hold->task.tid, NULL, NULL);
    hold->state = HOLD_ASKED;
    return 0;
}

void hold_check(struct thread_hold *hold)
{
    int tid = hold->task.tid;
    siginfo_t report = {0};
    /* A report that is taken also takes its signal, which our death would then lose. */
    int rc = waitid(P_PID, (id_t)tid, &report, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (rc == 0 && !report.si_pid)
        return;
    struct user_regs_struct user;
    hold->state = HOLD_ENDED;
    if (rc < 0 || report.si_code != CLD_TRAPPED || ptrace(PTRACE_GETREGS, tid, NULL, &user) < 0)
        return;
    hold->state = HOLD_STOPPED;
    arch_take_user_registers(&user, &hold->registers);

    bool is_event = report.si_status >> 8 == PTRACE_EVENT_STOP;
    bool is_job_control = is_event && (report.si_status & 0xff) != SIGTRAP;
    hold->signal = is_event ? 0 : report.si_status;
    struct system_call call = arch_system_call(&user);
    if (!is_job_control && call_was_broken(&call)) {
        arch_set_result(&user, -RESTART_UNLESS_HANDLED);
        ptrace(PTRACE_SETREGS, tid, NULL, &user);
    }
}

void hold_release(struct thread_hold *hold)
{
    ptrace(PTRACE_DETACH, hold->task.tid, NULL, (void *)(intptr_t)hold->signal);
    hold->state = HOLD_NONE;
}
