/* What /proc says of a live process. Each of these copes with a process that has just gone. */
#pragma once

#include "record/observation.h"

#include <dirent.h>
#include <limits.h>
#include <sys/types.h>

/* An error unless /proc knows processes by the ids that we do. */
struct error *proc_check(void);

/* The contents of /proc/PID/NAME, which the caller frees, or NULL. */
char *proc_read(int pid, const char *name, size_t *size);

/* "cmdline" or "environ" as a list ended by NULL, in one allocation; or NULL. */
char **proc_read_strings(int pid, const char *name);

/* Leaves `name` as it is if the thread has gone. */
void proc_read_name(int tid, char name[THREAD_NAME_BYTES]);

typedef VEC(int) thread_ids;

/* The caller frees the result. */
thread_ids proc_list_threads(int pid);

/* A walk over the descriptors of a process. */
struct proc_descriptors {
    DIR *directory; /* NULL if they cannot be listed, with the cause in errno. */
    /* The current one. The process may put another file under that number at any time. */
    int directory_fd;
    const char *name;
    char target[PATH_MAX]; /* "" if it cannot be read. */
};

#define PROC_DESCRIPTORS(variable, pid)                                                            \
    CLEANUP(proc_descriptors_close) struct proc_descriptors variable = proc_descriptors_open(pid)

struct proc_descriptors proc_descriptors_open(int pid);
bool proc_descriptors_next(struct proc_descriptors *walk);
void proc_descriptors_close(struct proc_descriptors *walk);

/* The process that a thread is in, or 0. */
int proc_read_process_of(int tid);

struct proc_stat {
    char name[THREAD_NAME_BYTES];
    char state; /* The letter that ps shows. */
    bool is_kernel_thread;
    uint64_t start_ns; /* On CLOCK_BOOTTIME, rounded down to a tick. */
};

bool proc_read_stat(int tid, struct proc_stat *stat);

static inline bool proc_state_is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

/* How far the CLOCK_MONOTONIC of the process's time namespace is ahead of ours, modulo 2^64. Leaves
 * `lead_ns` as it is if the process has gone. */
void proc_read_clock_lead(int pid, uint64_t *lead_ns);

/* How far ours is ahead of the kernel's own, which is that of perf events. */
uint64_t proc_lead_over_kernel_ns(void);

struct proc_identity {
    int inner_pid; /* What the process takes its own pid to be. */
    uid_t uid;     /* Who owns the files that it creates. */
};

/* Leaves `identity` as it is if the process has gone. */
void proc_read_identity(int pid, struct proc_identity *identity);

/* What a thread takes its own id to be, or 0 if it has gone. */
int proc_read_inner_tid(int tid);

/* Passes on each executable mapping, from the lowest address up. */
void proc_list_mappings(int pid,
                        void (*receive)(void *context, const struct observed_mapping *mapping),
                        void *context);

/* Passes on each address at which the start of a file is mapped, privately and for reading. */
void proc_list_file_starts(int pid, void (*receive)(void *context, uint64_t address),
                           void *context);

/* Adds an OBSERVED_MAPPING for each. */
void proc_observe_mappings(int pid, uint64_t time_ns, struct observations *queue);

/* The root directory of a process in another mount namespace, kept so that its files can still be
 * read after it has ended. */
struct proc_root {
    struct shared shared;
    int directory_fd, namespace_fd;
    char path[sizeof "/proc/self/fd/" + 11];
};

/* Takes over both descriptors. The second may be -1. */
struct proc_root *proc_root_new(int directory_fd, int namespace_fd);

/* Replaces `*root`, which is NULL for our own, with the process's. Leaves it if that has gone. */
void proc_update_root(int pid, struct proc_root **root);

static inline const char *proc_root_path(const struct proc_root *root)
{
    return root ? root->path : "";
}

/* What to do when ptrace or reading a process's memory is refused, as the end of a sentence. */
const char *proc_advice_on_refusal(void);

#define PROC_DELETED_MARK " (deleted)"

/* A mapped file's path without the kernel's mark of deletion. The caller frees it. */
char *proc_path_before_deletion(const char *path);
