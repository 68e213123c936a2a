#include "record/proc.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/span.h"
#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

char *proc_read(int pid, const char *name, size_t *size)
{
    AUTO(free) char *path = xformat("/proc/%d/%s", pid, name);
    return file_read_text(path, size);
}

char **proc_read_strings(int pid, const char *name)
{
    size_t size, count = 0;
    AUTO(free) char *text = proc_read(pid, name, &size);
    if (!text || !size)
        return NULL;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        count++;
    char **strings = xmalloc((count + 1) * sizeof *strings + size + 1);
    char *string = memcpy(strings + count + 1, text, size + 1);
    for (size_t i = 0; i < count; string += strlen(string) + 1)
        strings[i++] = string;
    strings[count] = NULL;
    return strings;
}

void proc_read_name(int tid, char name[THREAD_NAME_BYTES])
{
    AUTO(free) char *text = proc_read(tid, "comm", NULL);
    if (text)
        snprintf(name, THREAD_NAME_BYTES, "%.*s", (int)strcspn(text, "\n"), text);
}

/* The last number on the line of /proc/PID/status that starts with `label`, or `fallback`. */
static long last_number(const char *status, const char *label, long fallback)
{
    const char *line = strstr(status, label);
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    return tab ? strtol(tab, NULL, 10) : fallback;
}

struct error *proc_check(void)
{
    char own[sizeof "4194304"] = "";
    if (readlink("/proc/self", own, sizeof own - 1) > 0 && strtol(own, NULL, 10) == getpid())
        return NULL;
    return error_suggest(
        error_new("/proc is missing, or shows the processes of another PID namespace"),
        "mount it anew with 'mount -t proc proc /proc', or start the namespace "
        "with 'unshare --mount-proc'");
}

thread_ids proc_list_threads(int pid)
{
    thread_ids threads = {0};
    AUTO(free) char *path = xformat("/proc/%d/task", pid);
    AUTO(closedir) DIR *directory = opendir(path);
    if (!directory && errno == ENOMEM) /* Or the process would seem to have ended. */
        must_allocate(NULL);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(threads, (int)strtol(entry->d_name, NULL, 10));
    return threads;
}

struct proc_descriptors proc_descriptors_open(int pid)
{
    char path[sizeof "/proc//fd" + 11];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *directory = opendir(path);
    return (struct proc_descriptors){directory, .directory_fd = directory ? dirfd(directory) : -1};
}

bool proc_descriptors_next(struct proc_descriptors *walk)
{
    for (const struct dirent *entry; walk->directory && (entry = readdir(walk->directory));) {
        if (entry->d_name[0] == '.')
            continue;
        walk->name = entry->d_name;
        ssize_t length =
            readlinkat(walk->directory_fd, walk->name, walk->target, sizeof walk->target - 1);
        walk->target[MAX(length, 0)] = '\0';
        return true;
    }
    return false;
}

void proc_descriptors_close(struct proc_descriptors *walk)
{
    auto_closedir(&walk->directory);
}

int proc_read_process_of(int tid)
{
    AUTO(free) char *status = proc_read(tid, "status", NULL);
    return status ? (int)last_number(status, "\nTgid:", 0) : 0;
}

bool proc_read_stat(int tid, struct proc_stat *stat)
{
    enum { STATE_FIELD = 3, FLAGS_FIELD = 9, START_FIELD = 22, KERNEL_THREAD_FLAG = 0x200000 };
    /* The file one level up adds up all the threads of the process, every time. */
    AUTO(free) char *name = xformat("task/%d/stat", tid);
    AUTO(free) char *text = proc_read(tid, name, NULL);
    char *opening = text ? strchr(text, '(') : NULL, *at = text ? strrchr(text, ')') : NULL;
    if (!opening || !at || strlen(at) < sizeof ") R")
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(at - opening - 1), opening + 1);
    stat->state = at[2];
    at += strlen(") R");
    for (int field = STATE_FIELD + 1; field <= START_FIELD; field++) {
        uint64_t value = strtoull(at, &at, 10);
        if (field == FLAGS_FIELD)
            stat->is_kernel_thread = value & KERNEL_THREAD_FLAG;
        if (field == START_FIELD)
            stat->start_ns = value * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
    }
    return true;
}

void proc_read_identity(int pid, struct proc_identity *identity)
{
    AUTO(free) char *status = proc_read(pid, "status", NULL);
    if (!status)
        return;
    long inner_pid = last_number(status, "\nNStgid:", 0); /* 0 once it has been reaped. */
    if (inner_pid)
        identity->inner_pid = (int)inner_pid;
    identity->uid = (uid_t)last_number(status, "\nUid:", identity->uid);
}

int proc_read_inner_tid(int tid)
{
    AUTO(free) char *status = proc_read(tid, "status", NULL);
    return status ? (int)last_number(status, "\nNSpid:", 0) : 0;
}

static bool read_clock_offset(int pid, uint64_t *offset_ns)
{
    AUTO(free) char *text = proc_read(pid, "timens_offsets", NULL);
    if (!text || !starts_with(text, "monotonic"))
        return false;
    char *rest;
    *offset_ns = (uint64_t)strtoll(text + strlen("monotonic"), &rest, 10) * NS_PER_S;
    *offset_ns += strtoull(rest, NULL, 10);
    return true;
}

uint64_t proc_lead_over_kernel_ns(void)
{
    uint64_t ours = 0;
    read_clock_offset(getpid(), &ours);
    return ours;
}

void proc_read_clock_lead(int pid, uint64_t *lead_ns)
{
    uint64_t theirs;
    if (read_clock_offset(pid, &theirs))
        *lead_ns = theirs - proc_lead_over_kernel_ns();
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". False unless it has the permission. */
static bool parse_mapping(char *line, char permission, struct observed_mapping *mapping)
{
    mapping->address = strtoull(line, &line, 16);
    mapping->size = strtoull(line + 1, &line, 16) - mapping->address;
    if (strlen(line) < sizeof " rwxp" || !memchr(line, permission, strlen(" rwx")))
        return false;
    mapping->is_shared = line[4] == 's';
    mapping->file_offset = strtoull(line + 5, &line, 16);
    line += strspn(line, " ");
    mapping->file.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line += strspn(line, " ");
    mapping->file.path = *line ? line : "//anon"; /* As perf events call it. */
    mapping->file.build_id = "";
    mapping->file.start = mapping->address;
    mapping->file.end = mapping->address + mapping->size;
    return true;
}

void proc_list_mappings(int pid,
                        void (*receive)(void *context, const struct observed_mapping *mapping),
                        void *context)
{
    AUTO(free) char *text = proc_read(pid, "maps", NULL);
    AUTO(free) char *root_link = xformat("/proc/%d/root", pid);
    char root[PATH_MAX];
    ssize_t root_length = readlink(root_link, root, sizeof root);
    struct observed_mapping mapping = {.file.mapped_ns = now_ns()};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        if (!parse_mapping(line, 'x', &mapping))
            continue;
        /* After a chroot these paths start with the new root, which the process does not see. */
        const char *path = mapping.file.path;
        if (root_length > 1 && strncmp(path, root, (size_t)root_length) == 0 &&
            path[root_length] == '/')
            mapping.file.path += root_length;
        receive(context, &mapping);
    }
}

void proc_list_file_starts(int pid, void (*receive)(void *context, uint64_t address), void *context)
{
    AUTO(free) char *text = proc_read(pid, "maps", NULL);
    struct observed_mapping mapping = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        if (parse_mapping(line, 'r', &mapping) && mapping.file.inode && !mapping.file_offset &&
            !mapping.is_shared)
            receive(context, mapping.address);
}

struct observer {
    struct observation seen;
    struct observations *queue;
};

static void observe_mapping(void *context, const struct observed_mapping *mapping)
{
    struct observer *observer = context;
    observer->seen.mapping = *mapping;
    observations_add(observer->queue, &observer->seen);
}

void proc_observe_mappings(int pid, uint64_t time_ns, struct observations *queue)
{
    struct observer observer = {{OBSERVED_MAPPING, time_ns, pid, pid, .mapping = {0}}, queue};
    proc_list_mappings(pid, observe_mapping, &observer);
}

static void free_root(struct shared *shared)
{
    struct proc_root *root = (struct proc_root *)shared;
    auto_close(&root->directory_fd);
    auto_close(&root->namespace_fd);
    free(root);
}

struct proc_root *proc_root_new(int directory_fd, int namespace_fd)
{
    struct proc_root *root = xmalloc(sizeof *root);
    *root = (struct proc_root){{1, free_root}, directory_fd, namespace_fd, ""};
    snprintf(root->path, sizeof root->path, "/proc/self/fd/%d", directory_fd);
    return root;
}

/* A directory, and the mount through which it was reached. Zero if it cannot be read. */
struct place {
    uint64_t inode, mount;
};

static struct place place_of(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_MNT_ID, &status) < 0)
        return (struct place){0};
    return (struct place){status.stx_ino, status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id
                                                                         : status.stx_dev_minor};
}

static bool is_same_place(struct place a, struct place b)
{
    return a.inode == b.inode && a.mount == b.mount;
}

void proc_update_root(int pid, struct proc_root **root)
{
    AUTO(free) char *path = xformat("/proc/%d/root", pid);
    struct place place = place_of(path);
    if (!place.inode || is_same_place(place, place_of(*root ? (*root)->path : "/")))
        return;
    int directory_fd = open(path, O_PATH | O_CLOEXEC);
    if (directory_fd < 0)
        return;
    /* A namespace that nothing holds loses its mounts, a private /tmp among them. */
    AUTO(free) char *namespace_path = xformat("/proc/%d/ns/mnt", pid);
    shared_release((struct shared *)*root);
    *root = proc_root_new(directory_fd, open(namespace_path, O_RDONLY | O_CLOEXEC));
}

const char *proc_advice_on_refusal(void)
{
    switch (file_read_number(PTRACE_SCOPE_PATH, 0)) {
    case 0:
        return "the program is not dumpable, or a seccomp filter or a security module forbids it: "
               "run jitbeacon as root and outside the filter, or in Docker add '--cap-add "
               "SYS_PTRACE'";
    case 1:
        return "kernel.yama.ptrace_scope is 1: run jitbeacon as root, have it start the program "
               "('jitbeacon record -- CMD'), or 'sysctl kernel.yama.ptrace_scope=0'";
    case 2:
        return "kernel.yama.ptrace_scope is 2: run jitbeacon as root";
    default:
        return "kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot";
    }
}

char *proc_path_before_deletion(const char *path)
{
    size_t mark = ends_with(path, PROC_DELETED_MARK) ? strlen(PROC_DELETED_MARK) : 0;
    return xformat("%.*s", (int)(strlen(path) - mark), path);
}
