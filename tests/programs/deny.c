/* Runs a command under a seccomp filter, as a container does.
 * usage: deny LIST COMMAND...   where LIST has any of perf, ptrace and memory */
#include "program.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void deny(unsigned number)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (strstr(argv[1], "perf"))
        deny(SYS_perf_event_open);
    if (strstr(argv[1], "ptrace"))
        deny(SYS_ptrace);
    if (strstr(argv[1], "memory"))
        deny(SYS_process_vm_readv);
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
}
