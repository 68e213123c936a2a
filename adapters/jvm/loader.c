/* What JAVA_TOOL_OPTIONS names. A JVM refuses to start if it cannot load an agent, so this one
 * needs no library and no symbol version: it loads with any C library, and then tries the real
 * agent. */
#include "lib/journal_format.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int agent_entry(void *vm, char *options, void *reserved);

__attribute__((visibility("default"))) agent_entry Agent_OnLoad;

/* adapter_excuse would bring the C library's versions with it. */
static void excuse(const char *reason)
{
    const char *directory = getenv(JBI_RECORDER_VARIABLE);
    char path[PATH_MAX];
    if (!directory || snprintf(path, sizeof path, "%s/" JBI_EXCUSE_PREFIX "%d", directory,
                               getpid()) >= (int)sizeof path)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    dprintf(fd, "it could not load our agent (%s)\n", reason ? reason : "no reason given");
    close(fd);
}

int Agent_OnLoad(void *vm, char *options, void *reserved)
{
    static const char anchor;
    Dl_info self;
    char path[PATH_MAX];
    const char *slash = dladdr(&anchor, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash)
        return 0;
    snprintf(path, sizeof path, "%.*s/jitbeacon-jvm.so", (int)(slash - self.dli_fname),
             self.dli_fname);
    void *agent = dlopen(path, RTLD_NOW);
    void *symbol = agent ? dlsym(agent, "Agent_OnLoad") : NULL;
    agent_entry *entry;
    memcpy(&entry, &symbol, sizeof entry);
    if (entry)
        entry(vm, options, reserved);
    else
        excuse(dlerror());
    return 0;
}
