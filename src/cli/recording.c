#include "cli/recording.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

const char *const sampler_names[] = {
    [SAMPLER_AUTO] = "auto", [SAMPLER_PERF] = "perf", [SAMPLER_PTRACE] = "ptrace", NULL};

/* Returns only where the signal cannot end us, as in a container's first process. */
static void die_of(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0); /* A core of ours would replace the command's. */
    signal(signal_number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
}

void pass_on_wait_status(struct invocation *call, int wait_status)
{
    if (WIFSIGNALED(wait_status)) {
        die_of(WTERMSIG(wait_status));
        call->exit_status = 128 + WTERMSIG(wait_status);
    } else {
        call->exit_status = WEXITSTATUS(wait_status);
    }
}
