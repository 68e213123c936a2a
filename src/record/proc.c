#include "record/proc.h"

#include "base/file.h"
#include "base/span.h"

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

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". False unless it is executable. */
static bool parse_mapping(char *line, struct observed_mapping *mapping)
{
    mapping->address = strtoull(line, &line, 16);
    mapping->size = strtoull(line + 1, &line, 16) - mapping->address;
    if (strlen(line) < sizeof " rwxp" || line[3] != 'x')
        return false;
    mapping->is_shared = line[4] == 's';
    mapping->file_offset = strtoull(line + 5, &line, 16);
    line += strspn(line, " ");
    mapping->file.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line += strspn(line, " ");
    mapping->file.path = *line ? line : "//anon"; /* As perf events call it. */
    mapping->file.build_id = "";
    return true;
}

bool proc_observe_mappings(int pid, uint64_t time_ns, struct observations *queue)
{
    AUTO(free) char *text = proc_read(pid, "maps", NULL);
    struct observation seen = {OBSERVED_MAPPING, time_ns, pid, pid, .mapping = {0}};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        if (parse_mapping(line, &seen.mapping))
            observations_add(queue, &seen);
    return text != NULL;
}

static void free_root(struct shared *shared)
{
    struct proc_root *root = (struct proc_root *)shared;
    auto_close(&root->directory_fd);
    auto_close(&root->namespace_fd);
    free(root);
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
    *root = xmalloc(sizeof **root);
    **root = (struct proc_root){
        {1, free_root}, directory_fd, open(namespace_path, O_RDONLY | O_CLOEXEC), ""};
    snprintf((*root)->path, sizeof(*root)->path, "/proc/self/fd/%d", directory_fd);
}
