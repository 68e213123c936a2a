#include "record/ptrace/calls.h"

#include "base/clock.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* What has disturbed a thread once will do so again, so we watch this many of its next calls. */
enum { WATCHED_AFTER_SIGNAL = 16, WATCHED_AFTER_TRANSFER = 3 };

#define SLOW_TRANSFER_NS (300 * NS_PER_US)

/* A restart that adds less than this to a timeout is not worth watching. */
#define NEGLIGIBLE_NS NS_PER_MS

enum timeout { NO_TIMEOUT, IN_MILLISECONDS, IN_TIMESPEC, OF_RECEIVING, OF_SENDING };

/* The calls that fail with EINTR even if no handler runs, having done nothing. */
struct fragile_call {
    long number;
    enum timeout timeout;
    int timeout_at; /* Among the arguments. */
    int result_of_timeout;
};

static const struct fragile_call fragile_calls[] = {
    {SYS_epoll_wait, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, IN_TIMESPEC, 3, 0},
    {SYS_rt_sigtimedwait, IN_TIMESPEC, 2, -EAGAIN},
    {SYS_semop, NO_TIMEOUT, 0, 0},
    {SYS_semtimedop, IN_TIMESPEC, 3, -EAGAIN},
    {SYS_io_getevents, IN_TIMESPEC, 4, 0},
    {SYS_io_uring_enter, NO_TIMEOUT, 0, 0},
    {SYS_accept, OF_RECEIVING, 0, -EAGAIN},
    {SYS_accept4, OF_RECEIVING, 0, -EAGAIN},
    {SYS_read, OF_RECEIVING, 0, -EAGAIN},
    {SYS_readv, OF_RECEIVING, 0, -EAGAIN},
    {SYS_recvfrom, OF_RECEIVING, 0, -EAGAIN},
    {SYS_recvmsg, OF_RECEIVING, 0, -EAGAIN},
    {SYS_recvmmsg, OF_RECEIVING, 0, -EAGAIN},
    {SYS_splice, OF_RECEIVING, 0, -EAGAIN},
    {SYS_connect, OF_SENDING, 0, -EINPROGRESS},
    {SYS_write, OF_SENDING, 0, -EAGAIN},
    {SYS_writev, OF_SENDING, 0, -EAGAIN},
    {SYS_sendto, OF_SENDING, 0, -EAGAIN},
    {SYS_sendmsg, OF_SENDING, 0, -EAGAIN},
    {SYS_sendmmsg, OF_SENDING, 0, -EAGAIN},
    {SYS_sendfile, OF_SENDING, 0, -EAGAIN},
};

/* NULL unless it is one of those, and was interrupted. */
static const struct fragile_call *as_broken(const struct system_call *call)
{
    if (call->result != -EINTR && call->result != -RESTART_UNLESS_HANDLED)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(fragile_calls); i++)
        if (fragile_calls[i].number == call->number)
            return &fragile_calls[i];
    return NULL;
}

static struct timespec socket_timeout(int pid, int fd, int option)
{
    AUTO(close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO(close) int socket = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    struct timeval timeout = {0};
    getsockopt(socket, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    return (struct timespec){timeout.tv_sec, timeout.tv_usec * (long)NS_PER_US};
}

/* 0 if it has none. */
static uint64_t timeout_ns(const struct task *task, const struct fragile_call *kind,
                           const struct system_call *call)
{
    uint64_t argument = call->arguments[kind->timeout_at];
    struct timespec timeout = {0};
    if (kind->timeout == IN_MILLISECONDS)
        return (uint64_t)MAX((int)argument, 0) * NS_PER_MS;
    if (kind->timeout == IN_TIMESPEC)
        task_read_memory(task, argument, &timeout, sizeof timeout);
    else if (kind->timeout != NO_TIMEOUT)
        timeout = socket_timeout(task->pid, (int)argument,
                                 kind->timeout == OF_SENDING ? SO_SNDTIMEO : SO_RCVTIMEO);
    return timeout.tv_sec < INT32_MAX ? timespec_ns(timeout) : 0;
}

bool call_was_broken(const struct system_call *call)
{
    return as_broken(call) != NULL;
}

bool call_loses_its_timeout(const struct task *task, const struct system_call *call)
{
    struct system_call stopped = *call;
    stopped.result = -EINTR;
    const struct fragile_call *kind = as_broken(&stopped);
    return kind && timeout_ns(task, kind, call) >= NEGLIGIBLE_NS;
}

static bool has_handler(const struct tracee *tracee, int signal)
{
    return task_read_field(tracee->task.tid, "status", "\nSigCgt:", 16) >> (signal - 1) & 1;
}

static void set_registers(const struct tracee *tracee, struct user_regs_struct *user)
{
    ptrace(PTRACE_SETREGS, tracee->task.tid, NULL, user);
}

static void forget_restart(struct call_watch *watch)
{
    watch->is_restarted = false;
    watch->deadline_ns = watch->entered_ns = 0;
}

/* A restarted call would wait for its whole timeout again. Its arguments stay as they are, since we
 * may be killed before we could put them back; instead we end the call when its time is up. */
static void restart(struct tracee *tracee, struct user_regs_struct *user, bool is_for_signal)
{
    struct call_watch *watch = &tracee->watch;
    struct system_call call = arch_system_call(user);
    const struct fragile_call *kind = as_broken(&call);
    uint64_t time_ns = now_ns();
    if (is_for_signal)
        watch->calls_left = WATCHED_AFTER_SIGNAL;
    if (!watch->is_restarted) {
        uint64_t began_ns = watch->entered_ns ? watch->entered_ns : tracee_asleep_since(tracee);
        watch->entered_ns = 0;
        if (watch->calls_left || began_ns + NEGLIGIBLE_NS < time_ns) {
            uint64_t limit_ns = timeout_ns(&tracee->task, kind, &call);
            watch->deadline_ns = limit_ns ? began_ns + limit_ns : 0;
            watch->calls_left = MAX(watch->calls_left, 1);
            watch->is_restarted = true;
            watch->call = call;
        }
    }
    bool is_over = watch->deadline_ns && time_ns >= watch->deadline_ns;
    arch_set_result(user, is_over ? kind->result_of_timeout : -RESTART_UNLESS_HANDLED);
    set_registers(tracee, user);
    if (is_over) {
        forget_restart(watch);
        watch->calls_left -= watch->calls_left > 0;
    }
}

void calls_repair(struct tracee *tracee, struct user_regs_struct user, int signal)
{
    struct call_watch *watch = &tracee->watch;
    if (watch->transfer.is_active) {
        transfer_settle(&watch->transfer, &user);
        set_registers(tracee, &user);
    }
    struct system_call call = arch_system_call(&user);
    bool is_broken = as_broken(&call), is_cut = transfer_was_cut(&tracee->task, &call);
    if (!is_broken && !is_cut && !watch->is_restarted)
        return;
    if (signal && has_handler(tracee, signal)) {
        forget_restart(watch); /* This would have happened without us. */
    } else if (is_broken) {
        restart(tracee, &user, signal != 0);
    } else if (is_cut && !tracee->tracer->is_leaving) {
        watch->cut_fd = (int)call.arguments[0];
        watch->calls_left = MAX(watch->calls_left, WATCHED_AFTER_TRANSFER);
        transfer_begin(&watch->transfer, &tracee->task, &user);
        set_registers(tracee, &user);
    }
}

static void enter_call(struct call_watch *watch, const struct system_call *call)
{
    if (call->number != watch->call.number || call->sp != watch->call.sp)
        forget_restart(watch);
    watch->entered_ns = now_ns();
    watch->is_shielded = transfer_can_be_cut(call);
}

/* It is safer not to cut a transfer than to complete it, which a kill could leave half done. So the
 * watch goes on for as long as the transfers are slow enough to hide its cost. */
static void leave_call(struct call_watch *watch, const struct system_call *call)
{
    bool is_slow_transfer = transfer_can_be_cut(call) && (int)call->arguments[0] == watch->cut_fd &&
                            now_ns() - watch->entered_ns > SLOW_TRANSFER_NS;
    watch->calls_left -= watch->calls_left > 0;
    if (is_slow_transfer)
        watch->calls_left = MAX(watch->calls_left, WATCHED_AFTER_TRANSFER);
    forget_restart(watch);
}

void calls_follow(struct tracee *tracee, struct user_regs_struct user)
{
    struct call_watch *watch = &tracee->watch;
    struct system_call call = arch_system_call(&user);
    watch->is_inside = !watch->is_inside;
    watch->is_shielded = false;
    if (watch->is_inside) {
        enter_call(watch, &call);
    } else if (watch->transfer.is_active) {
        transfer_advance(&watch->transfer, &tracee->task, &user);
        if (tracee->tracer->is_leaving)
            transfer_settle(&watch->transfer, &user);
        set_registers(tracee, &user);
    } else if (as_broken(&call) || transfer_was_cut(&tracee->task, &call)) {
        /* A call can be restarted only where signals are delivered, and another thread may take the
         * signal that woke this one. This stop also uses up an interrupt of ours that came as the
         * call began. So make sure that it stops there. */
        tracee_interrupt(tracee);
    } else {
        leave_call(watch, &call);
    }
}

void calls_abandon(struct tracee *tracee)
{
    if (tracee->watch.transfer.is_active) {
        struct user_regs_struct user;
        transfer_settle(&tracee->watch.transfer, &user);
        set_registers(tracee, &user);
    }
    tracee->watch = (struct call_watch){0};
}
