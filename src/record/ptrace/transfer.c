#include "record/ptrace/transfer.h"

#include "base/span.h"
#include "record/ptrace/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum { MOST_BYTES_PER_CALL = 0x7ffff000, SMALLEST_CUT_BYTES = 256 };

enum layout { IN_BUFFER, IN_VECTOR, IN_MESSAGE };

struct transfer_kind {
    long number, for_one_buffer;
    enum layout layout;
    int buffer_at, flags_at; /* Among the arguments. The size or count follows the buffer. */
};

static const struct transfer_kind kinds[] = {
    {SYS_write, SYS_write, IN_BUFFER, 1, 0},         {SYS_writev, SYS_write, IN_VECTOR, 1, 0},
    {SYS_sendto, SYS_sendto, IN_BUFFER, 1, 3},       {SYS_sendmsg, SYS_sendto, IN_MESSAGE, 1, 2},
    {SYS_read, SYS_read, IN_BUFFER, 1, 0},           {SYS_readv, SYS_read, IN_VECTOR, 1, 0},
    {SYS_recvfrom, SYS_recvfrom, IN_BUFFER, 1, 3},   {SYS_recvmsg, SYS_recvfrom, IN_MESSAGE, 1, 2},
    {SYS_getrandom, SYS_getrandom, IN_BUFFER, 0, 2},
};

static const struct transfer_kind *kind_of(const struct system_call *call)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].number == call->number)
            return &kinds[i];
    return NULL;
}

static uint64_t flags_of(const struct transfer_kind *kind, const struct system_call *call)
{
    return kind->flags_at ? call->arguments[kind->flags_at] : 0;
}

bool transfer_can_be_cut(const struct system_call *call)
{
    const struct transfer_kind *kind = kind_of(call);
    if (!kind)
        return false;
    uint64_t flags = flags_of(kind, call);
    if (kind->for_one_buffer == SYS_recvfrom)
        return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL;
    return !(flags & MSG_DONTWAIT) &&
           (kind->layout != IN_BUFFER || call->arguments[kind->buffer_at + 1] > SMALLEST_CUT_BYTES);
}

/* The rest of the buffer in which the call is after `done` bytes. Empty if it has finished. */
static struct iovec next_piece(const struct task *task, const struct system_call *call,
                               uint64_t done)
{
    const struct transfer_kind *kind = kind_of(call);
    const uint64_t *given = &call->arguments[kind->buffer_at];
    struct iovec pieces[IOV_MAX];
    pieces[0] = (struct iovec){(void *)given[0], given[1]};
    size_t count = 1;
    if (kind->layout != IN_BUFFER) {
        struct msghdr message = {.msg_iov = (struct iovec *)given[0], .msg_iovlen = given[1]};
        if (kind->layout == IN_MESSAGE &&
            task_read_memory(task, given[0], &message, sizeof message) != sizeof message)
            return (struct iovec){0};
        count = task_read_memory(task, (uint64_t)message.msg_iov, pieces,
                                 MIN(message.msg_iovlen, IOV_MAX) * sizeof *pieces) /
                sizeof *pieces;
    }
    uint64_t room = MOST_BYTES_PER_CALL - MIN(done, MOST_BYTES_PER_CALL);
    for (size_t i = 0; i < count; done -= pieces[i++].iov_len)
        if (done < pieces[i].iov_len)
            return (struct iovec){(char *)pieces[i].iov_base + done,
                                  MIN(pieces[i].iov_len - done, room)};
    return (struct iovec){0};
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return starts_with(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* Whether only a signal, an error or the end of the data makes such a call return early. */
static bool waits_for_all(const struct task *task, long number, int fd)
{
    AUTO(free) char *path = xformat("/proc/%d/fd/%d", task->tid, fd);
    AUTO(free) char *info = xformat("fdinfo/%d", fd);
    struct stat file;
    if (stat(path, &file) < 0 || S_ISREG(file.st_mode) || S_ISBLK(file.st_mode))
        return false;
    if (number == SYS_read) /* /dev/zero and /dev/urandom. */
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
               minor(file.st_rdev) <= 9;
    return (number != SYS_recvfrom || is_stream_socket(path)) &&
           !(task_read_field(task->tid, info, "flags:", 8) & O_NONBLOCK);
}

bool transfer_was_cut(const struct task *task, const struct system_call *call)
{
    if (call->result <= 0 || !transfer_can_be_cut(call) ||
        !next_piece(task, call, (uint64_t)call->result).iov_len)
        return false;
    return call->number == SYS_getrandom ||
           waits_for_all(task, kind_of(call)->for_one_buffer, (int)call->arguments[0]);
}

void transfer_settle(struct transfer *transfer, struct user_regs_struct *user)
{
    *user = transfer->original;
    arch_set_result(user, (long)transfer->done);
    transfer->is_active = false;
}

static void go_on(struct transfer *transfer, const struct task *task, struct user_regs_struct *user)
{
    struct system_call call = arch_system_call(&transfer->original);
    struct iovec piece = next_piece(task, &call, transfer->done);
    transfer_settle(transfer, user);
    if (!piece.iov_len)
        return;
    const struct transfer_kind *kind = kind_of(&call);
    struct system_call next = {.number = kind->for_one_buffer, .arguments = {call.arguments[0]}};
    next.arguments[kind->buffer_at] = (uint64_t)piece.iov_base;
    next.arguments[kind->buffer_at + 1] = piece.iov_len;
    next.arguments[kind->buffer_at + 2] = flags_of(kind, &call) & ~(uint64_t)MSG_FASTOPEN;
    arch_call_again(user, &next);
    transfer->is_active = true;
}

void transfer_begin(struct transfer *transfer, const struct task *task,
                    struct user_regs_struct *user)
{
    *transfer = (struct transfer){true, *user, (uint64_t)arch_system_call(user).result};
    go_on(transfer, task, user);
}

void transfer_advance(struct transfer *transfer, const struct task *task,
                      struct user_regs_struct *user)
{
    long result = arch_system_call(user).result;
    transfer->done += (uint64_t)MAX(result, 0);
    if (result > 0 || result == -EINTR || result == -RESTART_IF_ALLOWED)
        go_on(transfer, task, user);
    else
        transfer_settle(transfer, user);
}
