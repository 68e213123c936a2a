#include "unwind/target_memory.h"

#include <errno.h>
#include <sys/uio.h>

static size_t read_process(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
    struct process_memory *process = (struct process_memory *)memory;
    struct iovec local = {to, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);
    process->was_refused = process->was_refused || (got < 0 && errno == EPERM);
    return got < 0 ? 0 : (size_t)got;
}

struct process_memory process_memory_of(int pid)
{
    return (struct process_memory){.memory.read = read_process, .pid = pid};
}
