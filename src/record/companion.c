#include "record/companion.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* A `pkill` that is aimed at the recorder must not find this process as well. */
static void take_name(const char *name, char *const *arguments)
{
    prctl(PR_SET_NAME, name);
    while (arguments[1])
        arguments++;
    uintptr_t start = (uintptr_t)program_invocation_name, last = (uintptr_t)arguments[0];
    if (start < last && last - start < (uintptr_t)sysconf(_SC_ARG_MAX))
        memset(program_invocation_name, 0, last - start + strlen(arguments[0]));
}

struct companion companion_start(const char *name, char *const *arguments, void (*run)(void))
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct companion){.fd = -1};
    int pid = fork();
    if (pid == 0) {
        take_name(name, arguments);
        dup2(ends[1], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        run();
        _exit(0);
    }
    close(ends[1]);
    if (pid > 0)
        return (struct companion){pid, ends[0]};
    close(ends[0]);
    return (struct companion){.fd = -1};
}
