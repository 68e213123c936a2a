#include "runtimes/adapters.h"

#include "base/memory.h"

#include <libgen.h>

char *adapter_find(const char *name)
{
    static const char *const places[] = {"adapters", INSTALLED_ADAPTERS};
    AUTO(free) char *command = realpath("/proc/self/exe", NULL);
    const char *directory = command ? dirname(command) : NULL;
    for (size_t i = 0; directory && i < COUNT_OF(places); i++) {
        AUTO(free) char *path = xformat("%s/%s/%s", directory, places[i], name);
        if (access(path, R_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}
