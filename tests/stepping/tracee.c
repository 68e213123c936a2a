#include "tracee.h"

#include "base/clock.h"
#include "record/arch.h"
#include "record/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

void give_up(const char *format, ...)
{
    char *text;
    FORMAT_ARGUMENTS(text, format);
    fprintf(stderr, "stepping_test: %s\n", text);
    _exit(2);
}

static bool wait_for_stop(struct tracee *tracee)
{
    int status;
    if (waitpid(tracee->pid, &status, 0) < 0 || (status && !WIFSTOPPED(status)))
        give_up("the subject ended with status %#x after %#llx", status, tracee->registers.rip);
    if (!status)
        return false;
    tracee->pending_signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_GETREGS, tracee->pid, 0, &tracee->registers);
    return true;
}

static uint64_t entry_point(int pid)
{
    size_t size = 0;
    AUTO(free) Elf64_auxv_t *vector = (Elf64_auxv_t *)proc_read(pid, "auxv", &size);
    for (size_t i = 0; i < size / sizeof *vector; i++)
        if (vector[i].a_type == AT_ENTRY)
            return vector[i].a_un.a_val;
    give_up("the subject has no entry point");
}

void tracee_start(struct tracee *tracee, char *const *argv)
{
    *tracee = (struct tracee){.pid = fork()};
    int pid = tracee->pid;
    if (!pid) {
        personality(ADDR_NO_RANDOMIZE); /* So that a miss can be found again, where allowed. */
        /* Its path would be on its stack, and move it. */
        int fd = open(argv[0], O_RDONLY | O_CLOEXEC);
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            fexecve(fd, (char *[]){"subject", argv[1], NULL}, (char *[]){NULL});
        give_up("cannot trace %s: %m", argv[0]);
    }
    wait_for_stop(tracee);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);

    enum { INT3 = 0xcc };
    uint64_t entry = entry_point(pid);
    long code = ptrace(PTRACE_PEEKTEXT, pid, entry, 0);
    ptrace(PTRACE_POKETEXT, pid, entry, (long)INT3);
    ptrace(PTRACE_CONT, pid, 0, 0);
    if (!wait_for_stop(tracee) || --tracee->registers.rip != entry)
        give_up("%s did not reach its entry point", argv[0]);
    ptrace(PTRACE_POKETEXT, pid, entry, code);
    ptrace(PTRACE_SETREGS, pid, 0, &tracee->registers);
    tracee->process.memory = process_memory_of(pid);
    live_process_update_mappings(&tracee->process);
}

bool tracee_step(struct tracee *tracee)
{
    if (ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, (long)tracee->pending_signal) < 0)
        give_up("cannot step the subject: %m");
    return wait_for_stop(tracee);
}

size_t tracee_read(struct tracee *tracee, uint64_t address, void *to, size_t size)
{
    return tracee->process.memory.memory.read(&tracee->process.memory.memory, address, to, size);
}

void tracee_write(const struct tracee *tracee, uint64_t address, void *from, size_t size)
{
    process_vm_writev(tracee->pid, &(struct iovec){from, size}, 1,
                      &(struct iovec){(void *)address, size}, 1, 0);
}

struct thread_snapshot tracee_snapshot(struct tracee *tracee)
{
    static uint8_t stack[65528];
    struct thread_snapshot snapshot = {
        .stack = stack,
        .stack_size = tracee_read(tracee, tracee->registers.rsp, stack, sizeof stack),
        .time_ns = now_ns(),
    };
    arch_take_user_registers(&tracee->registers, &snapshot.registers);
    return snapshot;
}
