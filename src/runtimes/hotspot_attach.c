/* Loading the agent into a JVM that is running, as jcmd would. The JVM listens on /tmp/.java_pidPID
 * once it has had a SIGQUIT while /tmp/.attach_pidPID was there. At any other time that signal
 * makes it print its threads, or kills it, so it is sent only when we know that it will be
 * understood. */
#include "base/clock.h"
#include "base/file.h"
#include "formats/elf_file.h"
#include "lib/hotspot_tables.h"
#include "lib/unwind/arch.h"
#include "runtimes/adapters.h"
#include "runtimes/hotspot.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

enum { LISTEN_PATIENCE_S = 5, LOAD_PATIENCE_S = 20, POLL_MS = 2, MAX_REPLY_BYTES = 1024 };

struct jvm {
    struct hotspot tables;
    const struct running_runtime *target;
    uid_t uid;
    gid_t gid;
    bool can_be_signalled, has_listener;
    bool sees_agent; /* By the path that we know it by. */
    int tmp_fd;
    char trigger[32];
};

static bool read_memory(const struct hotspot *tables, uint64_t address, void *bytes, size_t size)
{
    const struct running_runtime *target = ((const struct jvm *)tables)->target;
    return target->read(target, address, bytes, size);
}

static uint64_t find_symbol(const struct hotspot *tables, const char *name)
{
    const struct running_runtime *target = ((const struct jvm *)tables)->target;
    uint64_t address = elf_file_find_variable(target->binary, name, true);
    return address ? address + target->load_bias : 0;
}

static char *proc_path(const struct jvm *jvm, const char *name)
{
    return xformat("/proc/%d/%s", jvm->target->pid, name);
}

static bool proc_file_has(const struct jvm *jvm, const char *name, const char *text)
{
    AUTO(free) char *path = proc_path(jvm, name);
    AUTO(free) char *contents = file_read_text(path, NULL);
    return contents && strstr(contents, text);
}

static bool has_thread(const struct jvm *jvm, const char *name)
{
    AUTO(free) char *path = proc_path(jvm, "task");
    AUTO(closedir) DIR *threads = opendir(path);
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        AUTO(free) char *file = xformat("task/%s/comm", entry->d_name);
        if (proc_file_has(jvm, file, name))
            return true;
    }
    return false;
}

/* The number in a column of a line of /proc/PID/status. */
static uint64_t status_number(const char *status, const char *label, int column, int base)
{
    char *at = strstr(status, label);
    uint64_t number = 0;
    at = at ? at + strlen(label) : NULL;
    for (int i = 0; at && i <= column; i++)
        number = strtoull(at, &at, base);
    return number;
}

static struct error *examine(struct jvm *jvm)
{
    enum { EFFECTIVE = 1 };
    AUTO(free) char *path = proc_path(jvm, "status");
    AUTO(free) char *status = file_read_text(path, NULL);
    if (!status)
        return error_os(errno, "cannot read %s", path);
    if (strcasestr(status, "\nState:\tT"))
        return error_new("it is stopped");
    jvm->uid = (uid_t)status_number(status, "\nUid:", EFFECTIVE, 10);
    jvm->gid = (gid_t)status_number(status, "\nGid:", EFFECTIVE, 10);
    struct hotspot_flag refusal = hotspot_flag(&jvm->tables, "DisableAttachMechanism");
    if (!refusal.exists)
        return error_new("its settings cannot be read, so it may not be safe to ask");
    if (refusal.is_on)
        return error_new("it runs with -XX:+DisableAttachMechanism");
    jvm->can_be_signalled = status_number(status, "\nSigCgt:", 0, 16) >> (SIGQUIT - 1) & 1 &&
                            !hotspot_flag(&jvm->tables, "ReduceSignalUsage").is_on;
    jvm->has_listener = has_thread(jvm, "Attach Listener");
    return NULL;
}

/* A socket, or -1. Whoever else has put one there is told nothing. */
static int connect_to_listener(const struct jvm *jvm)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/.java_pid%d", jvm->tmp_fd,
             jvm->target->inner_pid);
    struct stat file;
    if (lstat(address.sun_path, &file) < 0 || !S_ISSOCK(file.st_mode) || file.st_uid != jvm->uid)
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer;
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid == jvm->target->pid)
        return fd;
    auto_close(&fd);
    return -1;
}

static int wait_for_listener(const struct jvm *jvm)
{
    uint64_t end_ns = now_ns() + LISTEN_PATIENCE_S * NS_PER_S;
    struct pollfd end_of_jvm = {.fd = jvm->target->pid_fd, .events = POLLIN};
    int fd;
    while ((fd = connect_to_listener(jvm)) < 0 && now_ns() < end_ns &&
           poll(&end_of_jvm, 1, POLL_MS) <= 0)
        continue;
    return fd;
}

/* The JVM looks in its working directory first, and no further if it finds a stranger's file. */
static bool has_strangers_trigger(const struct jvm *jvm)
{
    AUTO(free) char *path = xformat("/proc/%d/cwd/%s", jvm->target->pid, jvm->trigger);
    struct stat file;
    return stat(path, &file) == 0 && file.st_uid != jvm->uid;
}

/* If another tool is asking just now, a second signal would come when the JVM listens already. */
static bool is_being_asked(const struct jvm *jvm)
{
    struct stat file;
    return fstatat(jvm->tmp_fd, jvm->trigger, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
           timespec_ns(file.st_mtim) + LISTEN_PATIENCE_S * NS_PER_S > clock_ns(CLOCK_REALTIME);
}

static struct error *start_listener(const struct jvm *jvm, int *socket_fd)
{
    if (jvm->has_listener)
        return error_new("its socket /tmp/.java_pid%d has been removed; 'jcmd PID VM.version' "
                         "brings that back in newer JVMs",
                         jvm->target->inner_pid);
    if (!jvm->can_be_signalled || has_strangers_trigger(jvm))
        return error_new("it does not listen for tools, and cannot safely be asked to");
    if (!is_being_asked(jvm))
        unlinkat(jvm->tmp_fd, jvm->trigger, 0);
    AUTO(close)
    int trigger = openat(jvm->tmp_fd, jvm->trigger, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (trigger < 0 && errno != EEXIST)
        return error_os(errno, "cannot write to its /tmp");
    int os_errno = 0;
    if (trigger >= 0 && (*socket_fd = connect_to_listener(jvm)) < 0 &&
        syscall(SYS_pidfd_send_signal, jvm->target->pid_fd, SIGQUIT, NULL, 0) < 0)
        os_errno = errno;
    if (*socket_fd < 0 && !os_errno)
        *socket_fd = wait_for_listener(jvm);
    /* The file stays for a JVM that has yet to see the signal. */
    if (*socket_fd < 0 && !os_errno)
        return error_new("it did not answer within %d s", LISTEN_PATIENCE_S);
    if (trigger >= 0)
        unlinkat(jvm->tmp_fd, jvm->trigger, 0);
    return os_errno ? error_os(os_errno, "cannot signal it") : NULL;
}

static void read_reply(int fd, char reply[static MAX_REPLY_BYTES])
{
    size_t length = 0;
    ssize_t count = 1;
    while (count > 0 && length < MAX_REPLY_BYTES - 1 &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, LOAD_PATIENCE_S * 1000) > 0) {
        count = read(fd, reply + length, MAX_REPLY_BYTES - 1 - length);
        length += (size_t)MAX(count, 0);
    }
    while (length && reply[length - 1] == '\n')
        length--;
    reply[length] = '\0';
}

/* The request is a version, a command and three arguments. The reply is the command's status, and
 * then the agent's or an error. */
static struct error *request_load(int fd, const char *path)
{
    char request[PATH_MAX + 32], reply[MAX_REPLY_BYTES];
    int size = snprintf(request, sizeof request, "1%cload%c%s%ctrue%c%c", 0, 0, path, 0, 0, 0);
    if (send(fd, request, (size_t)size, MSG_NOSIGNAL) != size)
        return error_os(errno, "cannot write to its socket");
    read_reply(fd, reply);
    if (strcmp(reply, "0\n0") == 0 || strcmp(reply, "0\nreturn code: 0") == 0)
        return NULL;
    if (!*reply)
        return error_new("it did not answer within %d s", LOAD_PATIENCE_S);
    for (char *end = reply; (end = strchr(end, '\n'));)
        *end = ' ';
    const char *message = strchr(reply, ' ');
    return error_new("it answered '%s'", message ? message + 1 : reply);
}

static struct error *load_agent(const struct jvm *jvm, const char *agent, struct span contents)
{
    AUTO(close) int fd = connect_to_listener(jvm);
    if (fd < 0)
        TRY(start_listener(jvm, &fd));
    if (jvm->sees_agent && faccessat(AT_FDCWD, agent, R_OK, AT_EACCESS) == 0)
        return request_load(fd, agent);
    AUTO(free)
    char *copy =
        xformat(SHARED_TMP "/." HOTSPOT_AGENT_NAME "-%d-%u.so", getpid(), (unsigned)now_ns());
    int os_errno = hotspot_write_file(jvm->tmp_fd, file_name_of(copy), contents);
    if (os_errno)
        return error_os(os_errno, "cannot copy the agent to its /tmp");
    struct error *error = request_load(fd, copy);
    unlinkat(jvm->tmp_fd, file_name_of(copy), 0);
    return error;
}

/* Java 8 listens to its own user and group alone, and its /tmp is no place to write as root. */
static struct error *load_as_its_user(const struct jvm *jvm, const char *agent,
                                      struct span contents)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (uid != 0 || (jvm->uid == uid && jvm->gid == gid))
        return load_agent(jvm, agent, contents);
    struct error *error = setegid(jvm->gid) < 0 || seteuid(jvm->uid) < 0
                              ? error_os(errno, "cannot act as user %u", jvm->uid)
                              : load_agent(jvm, agent, contents);
    if (seteuid(uid) < 0 || setegid(gid) < 0)
        abort();
    prctl(PR_SET_DUMPABLE, 1);
    return error;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

struct error *hotspot_attach(const struct running_runtime *target, const char **remark)
{
    struct jvm jvm = {{read_memory, find_symbol}, .target = target};
    if (proc_file_has(&jvm, "maps", HOTSPOT_AGENT_NAME))
        return NULL;
    AUTO(free) char *agent = adapter_find(HOTSPOT_AGENT);
    size_t size;
    AUTO(free) char *bytes = agent ? file_read_text(agent, &size) : NULL;
    if (!bytes)
        return error_new(HOTSPOT_NO_AGENT);
    if (elf_file_machine(target->binary) != JBI_MACHINE)
        return error_new("it is built for another processor than our agent");
    TRY(examine(&jvm));
    AUTO(free) char *root = proc_path(&jvm, "root");
    AUTO(held) struct held_file tmp = file_hold(root, SHARED_TMP);
    if (tmp.fd < 0)
        return error_os(errno, "cannot reach its /tmp");
    AUTO(held) struct held_file theirs = file_hold(root, agent);
    jvm.sees_agent = is_same_file(agent, theirs.path);
    jvm.tmp_fd = tmp.fd;
    snprintf(jvm.trigger, sizeof jvm.trigger, ".attach_pid%d", target->inner_pid);
    TRY(load_as_its_user(&jvm, agent, (struct span){bytes, size}));
    *remark =
        "It stays there, and from Java 21 on the JVM prints a warning about it. Code that was "
        "compiled before has lines and inlined methods only around its calls and safepoints.";
    return NULL;
}
