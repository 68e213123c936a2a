#include "record/ptrace/task.h"

#include "record/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

enum { LINE_BYTES = 1024, MAIN_STACK_FIELD = 28 };

static int open_file(const struct task *task, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", task->pid, task->tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_line(int fd, char line[LINE_BYTES])
{
    ssize_t size = pread(fd, line, LINE_BYTES - 1, 0);
    line[MAX(size, 0)] = '\0';
    return size > 0;
}

/* The rest of the recorder needs descriptors too. */
static bool may_stay_open(int fd)
{
    struct rlimit limit;
    return fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

static bool read_file(struct task *task, enum task_file file, char line[LINE_BYTES])
{
    static const char *const names[] = {
        [TASK_SCHEDSTAT] = "schedstat", [TASK_STAT] = "stat", [TASK_STATM] = "statm"};
    if (task->fds_plus_one[file])
        return read_line(task->fds_plus_one[file] - 1, line);
    int fd = open_file(task, names[file]);
    bool is_read = read_line(fd, line);
    if (may_stay_open(fd))
        task->fds_plus_one[file] = fd + 1;
    else
        auto_close(&fd);
    return is_read;
}

void task_close(struct task *task)
{
    for (int file = 0; file < TASK_FILE_COUNT; file++) {
        auto_close(&(int){task->fds_plus_one[file] - 1});
        task->fds_plus_one[file] = 0;
    }
}

bool task_read_usage(struct task *task, struct task_usage *usage)
{
    char line[LINE_BYTES], *at = line;
    if (!read_file(task, TASK_SCHEDSTAT, line))
        return false;
    usage->running_ns = strtoull(at, &at, 10);
    usage->queued_ns = strtoull(at, &at, 10);
    usage->turns = strtoull(at, &at, 10);
    return true;
}

/* "TID (NAME) STATE ...", where the name can hold anything. */
bool task_read_state(struct task *task, struct task_state *state)
{
    char line[LINE_BYTES];
    if (!read_file(task, TASK_STAT, line))
        return false;
    const char *name = strchr(line, '('), *at = strrchr(line, ')');
    if (!name || !at || !at[1])
        return false;
    *state = (struct task_state){.is_runnable = at[2] == 'R'};
    memcpy(state->name, name + 1, MIN((size_t)(at - name - 1), sizeof state->name - 1));
    for (int field = 2; at && field < MAIN_STACK_FIELD; field++)
        at = strchr(at + 1, ' ');
    state->main_stack = at ? strtoull(at, NULL, 10) : 0;
    return true;
}

/* "SIZE RESIDENT SHARED TEXT LIBRARY DATA DIRTY". A change of protection moves pages in or out of
 * DATA. */
uint64_t task_read_footprint(struct task *task)
{
    char line[LINE_BYTES], *at = line;
    uint64_t pages[6];
    read_file(task, TASK_STATM, line);
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = strtoull(at, &at, 10);
    return hash_u64(pages[0]) + pages[5];
}

/* "running", or "NUMBER [ARGUMENTS] SP PC". */
bool task_read_sleeping_registers(const struct task *task, struct jbi_registers *registers)
{
    char line[LINE_BYTES];
    AUTO(close) int fd = open_file(task, "syscall");
    const char *pc = read_line(fd, line) ? strrchr(line, ' ') : NULL;
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return false;
    *registers = (struct jbi_registers){.known = JBI_BIT(JBI_SP) | JBI_BIT(JBI_PC)};
    registers->value[JBI_SP] = strtoull(sp, NULL, 16);
    registers->value[JBI_PC] = strtoull(pc, NULL, 16);
    return registers->value[JBI_PC] != 0;
}

uint64_t task_read_field(int tid, const char *file, const char *label, int base)
{
    AUTO(free) char *text = proc_read(tid, file, NULL);
    const char *line = text ? strstr(text, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

size_t task_read_memory(const struct task *task, uint64_t address, void *to, size_t size)
{
    struct process_memory process = process_memory_of(task->tid);
    return process.memory.read(&process.memory, address, to, size);
}
