/* The least that a ptrace sampler does, for the benchmarks: 999 times a second it stops a program's
 * main thread, and reads its registers and a little of its stack.    usage: bare_ptrace COMMAND...
 */
#include "program.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { NS_PER_S = 1000000000, PERIOD_NS = NS_PER_S / 999 };

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], argv + 1);
        err(127, "%s", argv[1]);
    }
    REQUIRE(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0);
    for (;;) {
        uint64_t next_ns = (clock_ns(CLOCK_MONOTONIC) / PERIOD_NS + 1) * PERIOD_NS;
        struct timespec next = {(time_t)(next_ns / NS_PER_S), (long)(next_ns % NS_PER_S)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        ptrace(PTRACE_INTERRUPT, child, NULL, NULL);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child);
        if (!WIFSTOPPED(status))
            return status != 0;
        static char stack[8192];
        struct user_regs_struct registers = {0};
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        process_vm_readv(child, &(struct iovec){stack, sizeof stack}, 1,
                         &(struct iovec){(void *)registers.rsp, sizeof stack}, 1, 0);
        ptrace(PTRACE_CONT, child, NULL, status >> 16 ? 0L : (long)WSTOPSIG(status));
    }
}
