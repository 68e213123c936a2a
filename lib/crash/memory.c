/* The kernel does the copying, so a bad address is an error and not a fault. System calls are made
 * directly: libc's wrappers are cancellation points, and sanitizers check their arguments. */
#include "lib/crash/memory.h"

#include "lib/crash/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void fall_back(struct jbi_memory *memory)
{
    bool has_pipe = syscall(SYS_pipe2, memory->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
    memory->method = has_pipe ? JBI_READ_BY_PIPE : JBI_READ_AFTER_PROBE;
}

void jbi_memory_open(struct jbi_memory *memory)
{
    memory->epoch++;
    memory->method = JBI_READ_BY_KERNEL;
    memory->thread = (int)syscall(SYS_gettid); /* The main thread may have ended. */
    /* A filter may answer process_vm_readv by killing the process, and cannot be asked first. */
    if (syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) != 0)
        fall_back(memory);
}

void jbi_memory_close(struct jbi_memory *memory)
{
    if (memory->method == JBI_READ_BY_PIPE) {
        syscall(SYS_close, memory->pipe[0]);
        syscall(SYS_close, memory->pipe[1]);
    }
    memory->method = JBI_READ_AFTER_PROBE;
}

/* The kernel reads the new signal mask before it finds that the request makes no sense. */
__attribute__((no_sanitize("address", "thread"))) static bool copy_after_probe(uint64_t address,
                                                                               uint8_t *to)
{
    enum { NO_SUCH_REQUEST = -1 };
    if (syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address, NULL, JBI_KERNEL_MASK_BYTES) == 0 ||
        errno != EINVAL)
        return false;
    for (size_t i = 0; i < JBI_BLOCK_BYTES; i++)
        to[i] = ((const volatile uint8_t *)address)[i];
    return true;
}

static bool copy_block(struct jbi_memory *memory, uint64_t address, uint8_t *to)
{
    if (memory->method == JBI_READ_BY_KERNEL) {
        struct iovec local = {to, JBI_BLOCK_BYTES}, remote = {(void *)address, JBI_BLOCK_BYTES};
        long size = syscall(SYS_process_vm_readv, memory->thread, &local, 1L, &remote, 1L, 0L);
        if (size >= 0 || errno == EFAULT)
            return size == JBI_BLOCK_BYTES;
        fall_back(memory);
    }
    if (memory->method == JBI_READ_BY_PIPE) {
        long size = syscall(SYS_write, memory->pipe[1], address, (size_t)JBI_BLOCK_BYTES);
        if (size >= 0 || errno == EFAULT)
            return size > 0 && syscall(SYS_read, memory->pipe[0], to, size) == JBI_BLOCK_BYTES;
        jbi_memory_close(memory);
    }
    return copy_after_probe(address, to);
}

size_t jbi_memory_read_some(struct jbi_memory *memory, uint64_t address, void *to, size_t size)
{
    size_t done = 0;
    while (done < size && address >= JBI_PAGE_BYTES) {
        size_t offset = address % JBI_BLOCK_BYTES, left = JBI_BLOCK_BYTES - offset;
        size_t index = address / JBI_BLOCK_BYTES % JBI_BLOCK_COUNT;
        struct jbi_memory_block *block = &memory->blocks[index];
        if (block->address != address - offset || block->epoch != memory->epoch)
            *block = (struct jbi_memory_block){
                address - offset, memory->epoch,
                copy_block(memory, address - offset, memory->bytes[index])};
        if (!block->is_readable)
            break;
        size_t part = size - done < left ? size - done : left;
        memcpy((uint8_t *)to + done, memory->bytes[index] + offset, part);
        done += part;
        address += part;
    }
    return done;
}

size_t jbi_memory_read_string(struct jbi_memory *memory, uint64_t address, char *to,
                              size_t capacity)
{
    size_t length = 0;
    while (length + 1 < capacity && jbi_memory_read(memory, address + length, &to[length], 1) &&
           to[length])
        length++;
    to[length] = '\0';
    return length;
}
