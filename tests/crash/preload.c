/* Gives crash traces to a host that does not ask for them. */
#include <jitbeacon/jitbeacon.h>
#include <unistd.h>

__attribute__((constructor)) static void install(void)
{
    jb_crash_handler_install(STDERR_FILENO);
}
