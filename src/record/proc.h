/* What /proc says of a live process. Each of these copes with a process that has just gone. */
#pragma once

#include "record/observation.h"

#include <sys/types.h>

/* The contents of /proc/PID/NAME, which the caller frees, or NULL. */
char *proc_read(int pid, const char *name, size_t *size);

/* "cmdline" or "environ" as a list ended by NULL, in one allocation; or NULL. */
char **proc_read_strings(int pid, const char *name);

/* Leaves `name` as it is if the thread has gone. */
void proc_read_name(int tid, char name[THREAD_NAME_BYTES]);

struct proc_identity {
    int inner_pid; /* What the process takes its own pid to be. */
    uid_t uid;     /* Who owns the files that it creates. */
};

/* Leaves `identity` as it is if the process has gone. */
void proc_read_identity(int pid, struct proc_identity *identity);

/* Adds an OBSERVED_MAPPING for each executable mapping. False if they cannot be read. */
bool proc_observe_mappings(int pid, uint64_t time_ns, struct observations *queue);

/* The root directory of a process in another mount namespace, kept so that its files can still be
 * read after it has ended. */
struct proc_root {
    struct shared shared;
    int directory_fd, namespace_fd;
    char path[sizeof "/proc/self/fd/" + 11];
};

/* Replaces `*root`, which is NULL for our own, with the process's. Leaves it if that has gone. */
void proc_update_root(int pid, struct proc_root **root);

static inline const char *proc_root_path(const struct proc_root *root)
{
    return root ? root->path : "";
}
